"""The exported SELECT, run by real databases, predicts what the service does."""

import sqlite3
from contextlib import closing
from datetime import date, datetime

import duckdb
import numpy as np
import psycopg
import pytest
from numpy.testing import assert_allclose

from service.families import FAMILY_NAMES
from service.features.encoders import ENCODERS
from tests.harness import refusal
from tests.operations import conftest
from tests.test_exports import NEW_OFFSETS, OFFSETS, READ, RIDGE, SIZES, simulate, with_offsets

postgres = conftest.postgres

ROWS = {
    "area": [50.0, None, -200.0, float("nan"), 75.5, 1e3, 0.0, 60.0],
    "town": ["Oslo", " New\u00a0York\t", "Atlantis", None, "", "-200", "CAFÉ", "서울"],
    "code": [3.0, 4.0, 2.5, 0.00001, 30.0, 0.0, None, -200.0],
    "size": ["S", " L", "XL", None, "M", "m", "-200", "S"],
    "lift": ["Yes", "no", "TRUE", "0", None, " Y", "1", ""],
    "new": [True, False, True, False, None, False, True, True],
    "sold": [datetime(2023, 3, 1, 10, 15, 30, 250_000), None, datetime(1969, 7, 20), *[datetime(2024, 2, 29)] * 5],
} | {name: list(map(float, cells)) for name, cells in NEW_OFFSETS.items()}
TYPES = {float: "DOUBLE PRECISION", int: "BIGINT", str: "TEXT", bool: "BOOLEAN", date: "DATE", datetime: "TIMESTAMP"}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def as_json(cell):
    return cell.isoformat() if isinstance(cell, date) else None if cell != cell else cell


class Databases:
    def __init__(self, api, connections):
        self.api, self.connections = api, connections

    def select(self, dialect, model, rows, types=None, table="rows", **query):
        connection, rows = self.connections[dialect], {"id": list(range(len(next(iter(rows.values())))))} | rows
        kinds = {name: TYPES[type(cells[0])] for name, cells in rows.items()} | (types or {})
        connection.execute(f"DROP TABLE IF EXISTS {quote(table)}")
        connection.execute(f"CREATE TABLE {quote(table)} ({', '.join(f'{quote(n)} {kinds[n]}' for n in rows)})")
        marks = ", ".join(f"${place + 1}" if dialect == "postgresql" else "?" for place in range(len(rows)))
        for row in zip(*rows.values(), strict=True):
            cells = list(map(as_json, row)) if dialect == "sqlite" else row
            connection.execute(f"INSERT INTO {quote(table)} VALUES ({marks})", cells)
        query |= {"format": "sql", "dialect": dialect, "table": table, "keep": "id"}
        select = self.api.get(f"/models/{model['id']}/export", params=query).raise_for_status().text
        return [prediction for _, prediction in sorted(connection.execute(select).fetchall())]

    def check(self, model, rows, **options):
        query = {"lambda": options["lambda"]} if "lambda" in options else {}
        served = self.api.predict(model, {name: list(map(as_json, own)) for name, own in rows.items()}, **query)
        for dialect in self.connections:
            selected = self.select(dialect, model, rows, **options)
            assert_allclose(np.array(selected, float), served["predictions"], rtol=1e-9, err_msg=dialect)


@pytest.fixture(scope="module")
def databases(api, postgres):
    with (
        psycopg.connect(postgres.new_database(), autocommit=True, cursor_factory=psycopg.RawCursor) as server,
        closing(sqlite3.connect(":memory:")) as sqlite,
        duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as duck,
    ):
        for connection in (server, duck):
            connection.execute("SET TimeZone = 'Asia/Seoul'")
        server.execute("SET standard_conforming_strings = off")
        yield Databases(api, {"postgresql": server, "sqlite": sqlite, "duckdb": duck})


def train(api, table, **config):
    return api.train(table, target="price", **RIDGE | config)


@pytest.mark.parametrize("family", FAMILY_NAMES)
@pytest.mark.parametrize("strength", [0.01, 1e6], ids=["some columns", "no columns"])
def test_each_family_with_offsets(api, databases, family, strength):
    offsets = {"offset_column": "shift"} if family == "gaussian" else OFFSETS
    penalty = {"lambdas": [strength], "l1_ratios": [0.1]}
    databases.check(train(api, with_offsets(family), family=family, penalty=penalty, **READ | offsets), ROWS)


@pytest.mark.parametrize(
    "config",
    [
        *({"encoders": {"town": name, "code": name}} for name in ENCODERS if name != "woe"),
        {"encoders": {"size": {"ordinal": SIZES}}, "unseen": "zero"},
        {"target_transform": "log", "fill": {"area": 5, "lift": 0}},
        {"types": {"new": "categorical", "code": "categorical"}},
        {"read": {"exact_levels": True}},
        {"penalty": {"type": "lasso", "lambdas": [1e6]}},
    ],
    ids=str,
)
def test_each_kind_of_fit(api, databases, config):
    databases.check(train(api, simulate(), **READ | config), ROWS)


def test_another_lambda(api, databases):
    databases.check(train(api, simulate(), penalty={"lambdas": [1, 0.1]}, cv=3, **READ), ROWS, **{"lambda": 0.5})


@pytest.mark.parametrize(
    ("trained_on", "cells", "kind"),
    [
        (["2023-01-31", "2023-06-15"], [date(2023, 3, 1), None], "DATE"),
        (["2023-01-31T10:00", "2023-01-31T10:05"], [datetime(2023, 1, 31, 10, 1, 2, 3000)], "TIMESTAMP"),
        (["2023-01-31", "2023-02-02"], ["2023-02-01T06:00:00-05:00"], "TIMESTAMPTZ"),
        ([0, 1], [True, False, None], "BOOLEAN"),
        ([True, False], [1, 0, None], "INTEGER"),
        ([1, 5], [3, None, 2_000_000_000], "INTEGER"),
        ([1, 5], [" 2.5", "", "1e2"], "TEXT"),
        (["a", "b", "c", "d", 10, 2.5], [10.0, 2.5, 1.0, 100.0], "NUMERIC(9, 3)"),
        (["a", "b", "c", "007", "7"], ["007", "7", "07", "7.0", "70"], "TEXT"),
        (["250.1", "250.10", "V58", "E11", "V10"], ["250.1", "250.10", "250.100"], "TEXT"),
        (["Old Town", "mA", "MA", "Straße", "Évry"], ["OLD  TOWN", "Ma", "mA", "MA", "STRASSE", "évry"], "TEXT"),
    ],
)
def test_cells_as_the_databases_type_them(api, databases, trained_on, cells, kind):
    model = train(api, simulate(cell=trained_on), features=["cell"])
    databases.check(model, {"cell": cells}, types={"cell": kind})


def test_hostile_names_and_levels_stay_text(api, databases):
    words = ["x'); --", 'a"b', "back\\", "\\'; --", "%s ? :a $1", "{0}", "/* two\nlines", "t", "prediction", "select"]
    table = simulate(**dict.fromkeys(words[:5], words), **{word: [1.0, 2.5] for word in words[5:]})
    model = train(api, table, features=words)
    databases.check(model, {word: table[word][:40] for word in words}, table='my."table"; --\'')


def test_a_level_with_a_nul(api, databases):
    model = train(api, simulate(cell=["a\0b", "ab", "a"]), features=["cell"])
    databases.check(model, {"cell": ["ab", "a"]})
    served = api.predict(model, {"cell": ["a\0b"]})["predictions"]
    for dialect in ("sqlite", "duckdb"):
        assert_allclose(databases.select(dialect, model, {"cell": ["a\0b"]}), served, rtol=1e-9)


def test_over_a_thousand_columns(api, databases):
    values = np.random.default_rng(0).normal(size=(1100, 12)).round(3)
    table = {f"gene {place}": column for place, column in enumerate(values.tolist())}
    model = train(api, table | {"price": (100 + values[0]).tolist()})
    # A row of so many doubles is more than PostgreSQL can store.
    databases.check(
        model, {name: [place % 3, -1] for place, name in enumerate(table)}, types=dict.fromkeys(table, "INT")
    )


def test_thousands_of_levels(api, databases):
    shops = [f"shop {number}" for number in range(5000)]
    price = np.tile(np.random.default_rng(0).uniform(50, 150, 5000), 3).tolist()
    model = train(api, {"shop": shops * 3, "price": price}, features=["shop"], encoders={"shop": "target"})
    databases.check(model, {"shop": [*shops[::250], "SHOP 4999", "new shop", None]})


@pytest.mark.parametrize(("family", "extremes"), [("binomial", [0, 1]), ("poisson", [0, None])])
def test_extreme_rows_do_not_stop_the_query(api, databases, family, extremes):
    model = train(api, with_offsets(family), family=family, features=["new"], **OFFSETS)
    rows = {"new": [True] * 6, "shift": [-1e4, 1e4, None, 0, 0, 0], "years": [1.0, 1, 1, None, 0, -1]}
    for dialect in databases.connections:
        assert databases.select(dialect, model, rows) == [*extremes, None, None, None, None]


def test_sqlite_makes_no_number_of_a_word_or_an_absent_column(api, databases):
    model = train(api, simulate(), features=["area", "sold"])
    rows = {"area": ["many", "1,5", "7"], "sold": ["2023-01-31", "2023-01-31", "31/01/2023"]}
    assert databases.select("sqlite", model, rows) == [None] * 3
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        databases.select("sqlite", model, {"area": [1.0]})


def test_a_table_in_a_schema_gives_only_the_prediction(api, databases):
    model, server = train(api, simulate(), features=["area"]), databases.connections["postgresql"]
    server.execute('CREATE SCHEMA "Sales"; CREATE TABLE "Sales".data AS SELECT 50 AS area')
    select = api.get(f"/models/{model['id']}/export", params={"format": "sql", "table_schema": "Sales"}).text
    result = server.execute(f"CREATE VIEW scores AS {select}").execute("SELECT * FROM scores")
    assert [column.name for column in result.description] == ["prediction"]
    assert_allclose(result.fetchone(), api.predict(model, {"area": [50]})["predictions"], rtol=1e-9)


def test_what_cannot_work_is_refused(api):
    names = ["a", "A", "x" * 63 + "1", "x" * 63 + "2"]
    model = train(api, simulate(**{name: [1, 2] for name in names}), features=names)
    plain = train(api, simulate(), features=["area"])
    for own, query, words in [
        (model, {"format": "sql", "dialect": "sqlite"}, "'a' and 'A'"),
        (model, {"format": "sql", "dialect": "postgresql"}, "for one name"),
        (plain, {"format": "sql", "dialect": "mysql"}, "duckdb"),
        (plain, {"format": "sql", "table": "a\0b"}, "NUL"),
        (plain, {"format": "sql", "keep": "id,prediction"}, "'prediction'"),
        (plain, {"dialect": "sqlite"}, "format=sql"),
    ]:
        assert words in refusal(api.get(f"/models/{own['id']}/export", params=query))
