"""Write one table in each format, and look at how the service read it."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date, timedelta
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt

ONE_FIT = {"cv": None, "penalty": {"type": "ridge", "lambdas": [0.01]}}
LEAST_SQUARES = {"cv": None, "penalty": {"lambdas": [0]}}
_ODS_SPACES = ("office", "table", "text")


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
    "xls": lambda columns: xls(page(columns)),
    "ods": lambda columns: ods(page(columns)),
    "zip": lambda columns: zipped({"table.csv": delimited(page(columns))}),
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


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def xls(rows, number_format="General"):
    """The format is that of the first column."""
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    styles = {name: xlwt.easyxf(num_format_str=name) for name in ("General", "yyyy-mm-dd", number_format)}
    for row, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            style = "yyyy-mm-dd" if isinstance(cell, date) else "General" if place else number_format
            sheet.write(row, place, cell, styles[style])
    book.save(file)
    return file.getvalue()


def ods(rows, repeats=1):
    """The last row stands for `repeats` rows."""

    def cell_xml(cell):
        kinds = {
            bool: f'"boolean" office:boolean-value="{str(cell).lower()}"',
            date: f'"date" office:date-value="{cell}"',
            str: '"string"',
        }
        if isinstance(cell, timedelta):
            minutes = cell // timedelta(minutes=1)
            kinds[timedelta] = f'"time" office:time-value="PT{minutes // 60:02}H{minutes % 60:02}M00S"'
        kind = kinds.get(type(cell), f'"float" office:value="{cell}"')
        filled = f"<table:table-cell office:value-type={kind}><text:p>{escape(str(cell))}</text:p></table:table-cell>"
        return "<table:table-cell/>" if cell is None else filled

    body = "".join(
        f'<table:table-row table:number-rows-repeated="{repeats if number == len(rows) else 1}">'
        f"{''.join(map(cell_xml, row))}</table:table-row>"
        for number, row in enumerate(rows, 1)
    )
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in _ODS_SPACES)
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="data">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": mimetype, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def formatted(rows, number_format):
    """An xlsx file whose first column has this format."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = number_format
    book.save(file)
    return file.getvalue()
