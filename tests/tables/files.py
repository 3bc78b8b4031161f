"""Write one table in each format, and look at how the service read it."""

import csv
import gzip
import io
import json
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

ONE_FIT = {"cv": None, "penalty": {"type": "ridge", "lambdas": [0.01]}}


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def page(columns):
    return [list(columns), *zip(*columns.values(), strict=True)]


def delimited(rows, delimiter=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(rows)
    return text.getvalue()


def european(columns):
    def spell(cell):
        if isinstance(cell, date):
            return cell.strftime("%d.%m.%Y")
        return repr(cell).replace(".", ",") if isinstance(cell, float) else cell

    return delimited([list(map(spell, row)) for row in page(columns)], ";", "\r\n").encode("cp1252")


def workbook(**sheets):
    """A sheet is a list of rows, or values by cell name."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        for item in content:
            if isinstance(content, dict):
                sheet[item] = content[item]
            else:
                sheet.append(item)
    book.save(file)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def _json(value):
    return json.dumps(value, default=date.isoformat)


FORMATS = {
    "csv": lambda columns: delimited(page(columns)).encode(),
    "tabs in UTF-16": lambda columns: delimited(page(columns), "\t", "\r\n").encode("utf-16"),
    "pipes with CR": lambda columns: delimited(page(columns), "|", "\r").encode(),
    "gzip": lambda columns: gzip.compress(delimited(page(columns)).encode()),
    "JSON rows": lambda columns: json.loads(_json(records(columns))),
    "JSON columns": lambda columns: json.loads(_json(columns)),
    "JSON file": lambda columns: _json(records(columns)).encode(),
    "JSON Lines": lambda columns: "\n".join(map(_json, records(columns))).encode(),
    "Parquet": parquet,
    "xlsx": lambda columns: workbook(data=page(columns)),
}


def as_read(api, table, **options):
    """The dataset's document, and its first rows by column."""
    dataset = api.upload(table.encode() if isinstance(table, str) else table, **options)
    rows = api.read(f"/datasets/{dataset['id']}/rows", limit=1000)["data"]
    return dataset, {name: [row[name] for row in rows] for name in rows[0]}


def columns_of(dataset):
    return {column["name"]: column for column in dataset["columns"]}


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


def beside_target(cells):
    """A CSV file of the cells as `x`, and a count as `y`."""
    return delimited(page({"x": cells, "y": range(len(cells))})).encode()
