"""The same rows in DuckDB and on a server, and comparing what sqlnb makes of them."""

import dataclasses
import datetime
import decimal
import re

import numpy as np
import pandas as pd
import pytest

import sqlnb
from tests.tables import TEXTS, WORDS

ODD_NAME = 'it\'s "odd" `50%` {x}'
KINDS = {
    "share": "categorical",
    "day": "binned",
    "note": "multinomial",
    "title": "bernoulli",
}


def frame(rows=240):
    """Every family of column, with NULLs, awkward text, and fractions that engines spell apart."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=rows)

    def drawn(values, spread):
        return [values[(code + rng.integers(spread)) % len(values)] for code in codes]

    def documents():
        return [" ".join(words) for words in zip(*(drawn(WORDS, 9) for _ in range(4)), strict=True)]

    first = datetime.date(2024, 2, 1)
    columns = {
        ODD_NAME: drawn([text for text in TEXTS if "\0" not in text], 18),
        "doors": pd.array(drawn([-1, 2, 4, 2**53 + 1], 3), dtype="Int64"),
        "share": drawn([1e-7, 0.1, 1.0, 12345678.5, 1e20], 4),
        "member": pd.array(drawn([True, False, True], 2), dtype="boolean"),
        "amount": rng.normal(size=rows) + codes,
        "day": [first + datetime.timedelta(int(9 * code + rng.integers(20))) for code in codes],
        "note": documents(),
        "title": documents(),
    }
    cells = pd.DataFrame(columns).mask(rng.random((rows, len(columns))) < 0.05)
    return cells.assign(
        id=range(rows),
        label=[("B", "a", "é'")[code] for code in codes],
        part=np.arange(rows) % 3,
        store=[f"s{row % 12}" for row in range(rows)],
        weight=rng.choice([0.25, 1, 7.5], rows),
    )


def load(connections, folder, rows, table):
    path = folder / f"{table}.parquet"
    rows.to_parquet(path)
    for connection in connections:
        sqlnb.load(connection, path, table=table, replace=True)


def _for_sorting(cell):
    # SQLite gives a date as text, and it and MySQL give a boolean as a number.
    if isinstance(cell, int):
        return str(int(cell))
    return respelled(str(cell)) if isinstance(cell, str | datetime.date) else ""


def fetched(result):
    """Any engine's lazy result as dicts, in the order of their cells that are not fractions."""
    rows = result.collect() if hasattr(result, "collect") else result.fetchall()
    rows = sorted(rows, key=lambda row: [_for_sorting(x) for x in row])
    return [dict(zip(result.columns, row, strict=True)) for row in rows]


def respelled(text):
    """Each engine writes a fraction in its own way: 1e-07 may be 1.0E-7, or have 17 digits."""
    return re.sub(r"\d+(\.\d+)?[eE][-+]?\d+|\d+\.\d+", lambda x: repr(float(x[0])), text)


def assert_same(ours, theirs, at=()):
    if dataclasses.is_dataclass(ours):
        ours, theirs = ours.to_dict(), theirs.to_dict()
    if isinstance(ours, dict):
        assert list(ours) == list(theirs), at
        for key in ours.keys() - {"model_version", "trained_at", "at"}:
            assert_same(ours[key], theirs[key], (*at, key))
    elif isinstance(ours, list):
        assert len(ours) == len(theirs), at
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, (*at, place))
    elif isinstance(ours, float | decimal.Decimal):
        assert float(theirs) == pytest.approx(float(ours), rel=1e-9, abs=1e-9), (at, ours, theirs)
    elif isinstance(ours, str):
        assert respelled(ours) == respelled(theirs), (at, ours, theirs)
    elif isinstance(ours, datetime.date):
        assert str(ours) == str(theirs), at
    else:
        assert ours == theirs, (at, ours, theirs)


def assert_same_answers(ours, theirs, source="later", **options):
    options = {"keep": ["id"], "probabilities": True} | options
    expected = fetched(ours.predict(source, **options))
    assert expected
    assert_same(expected, fetched(theirs.predict(source, **options)))
