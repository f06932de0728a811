"""A source that is larger than the sample gets the kinds, and the warnings, of all its rows."""

import decimal
import math
import warnings

import duckdb
import numpy
import pandas
import pytest

import sqlnb
from sqlnb import Query, SqlnbWarning
from sqlnb.backends import DuckDBEngine
from sqlnb.sources.sample import Sample
from tests import textbook

ROWS = 400_000
# Each column's values, by the row's number `i` and its class `k`, and what must become of it.
COLUMNS = {
    "row_number": ("i", "a key: every row has its own"),
    "order_id": ("CAST(hash(i) >> 2 AS BIGINT)", "a key: every row has its own"),
    "email": ("'u' || i", "nearly every value is different"),
    "resent": ("'u' || i - (i % 30 = 0)::INT", "nearly every value is different"),
    "neighbours": ("'c' || i // 2", "categorical"),
    "far_apart": ("'c' || i % 200000", "categorical"),
    "ten": ("i % 10", "categorical"),
    "eleven": ("if(i = 333333, 10, i % 10)", "gaussian"),
    "empty": ("CAST(NULL AS VARCHAR)", "it has no values"),
    "nearly_empty": ("if(i IN (399990, 399991), 'x', NULL)", "categorical"),
    "late_note": ("if(i > 399900, 'one of the last notes ' || i, NULL)", "multinomial"),
    "bell": ("9 * k + (hash(i, 1) % 1000 + hash(i, 2) % 1000) / 10", "gaussian"),
    "skewed_late": ("if(k = 0, hash(i) % 1000 / 100, exp(hash(i) % 1000 / 100))", "ranged"),
}


@pytest.fixture(scope="module")
def large():
    """The rows are sorted by label."""
    cells = ", ".join(f"{value} AS {name}" for name, (value, _) in COLUMNS.items())
    with duckdb.connect() as con:
        con.execute(
            f"""CREATE TABLE t AS SELECT {cells}, 'c' || k AS label
                FROM (SELECT i, (i >= {ROWS // 4})::INT AS k FROM range({ROWS}) AS r(i))"""
        )
        yield con


def fates(model):
    shown = model.show()
    kinds = {row["feature"]: row["kind"] for row in shown.features}
    return kinds | {row["column"]: row["reason"] for row in shown.left_out}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["t", Query("FROM t")])
def test_the_kinds_are_those_of_all_the_rows(large, source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SqlnbWarning)
        model = textbook.train(large, source, target="label")
    assert fates(model) == {name: fate for name, (_, fate) in COLUMNS.items()}
    counted = large.sql("SELECT SUM(n) FROM nb.model_gaussians WHERE feature = 'eleven'")
    assert counted.fetchall() == [(ROWS,)]
    named = large.sql("SELECT DISTINCT feature FROM nb.model_likelihoods").fetchall()
    assert {name for (name,) in named} == {c for c in COLUMNS if COLUMNS[c][1] == "categorical"}


@pytest.mark.parametrize("keeps_order", [True, False])
@pytest.mark.parametrize("seed", [None, 7])
def test_a_sample_stands_for_sorted_rows_that_repeat(large, seed, keeps_order):
    def drawn():
        sample = Sample.draw(engine, engine.table_source("t"), ["label", "ten"], 2_000, seed)
        return sample, engine.run(sample.rows.everything)

    with DuckDBEngine(large) as engine:
        engine.keeps_order = keeps_order
        sample, rows = drawn()
        assert sample.size == len(rows) == pytest.approx(2_000, rel=0.5)
        assert sample.size / sample.share == pytest.approx(ROWS, rel=0.1)
        assert sum(row["label"] == "c0" for row in rows) / len(rows) == pytest.approx(0.25, abs=0.1)
        assert len({row["ten"] for row in rows}) == 10
        assert engine.count(sample.fewer(500).rows.table) == pytest.approx(500, rel=0.2)
        if seed is not None:
            assert drawn()[1] == rows


def test_a_table_that_has_lost_most_of_its_rows_is_taken_whole(con):
    con.execute("CREATE TABLE t AS SELECT range AS i FROM range(200000)")
    con.execute("DELETE FROM t WHERE i % 1000 > 0")
    with DuckDBEngine(con) as engine:
        sample = Sample.draw(engine, engine.table_source("t"), ["i"], 1_000)
        assert sample.is_whole
        assert [row["i"] for row in engine.run(sample.rows.everything)] == [*range(0, 200000, 1000)]


@pytest.mark.parametrize("refund", ["k * 100 + hash(i) % 50 / 10", "k * exp(hash(i) % 50 / 5)"])
def test_a_number_that_gives_away_a_class_too_rare_for_the_sample(con, refund):
    con.execute(
        f"""CREATE TABLE t AS SELECT k,
              CAST({refund} AS DOUBLE) AS refund, hash(i, 1) % 99 / 9 AS age
            FROM (SELECT i, (i % 4000 = 9)::INT AS k FROM range(120000) AS r(i))"""
    )
    with pytest.warns(SqlnbWarning) as caught:
        sqlnb.train(con, "t", target="k", auto=False)
    assert any("given away by 'refund'." in str(each.message) for each in caught)


@pytest.mark.parametrize("customer", ["i // 10", "i % 15000", "i"])
def test_a_repeated_id_shows_in_the_sample(con, customer):
    con.execute(
        f"""CREATE TABLE t AS SELECT {customer} AS customer_id, hash(i) % 5 AS doors,
              hash({customer}, 1) % 2 AS label, hash(i, 2) % 3 AS part FROM range(150000) AS r(i)"""
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        textbook.cross_validate(con, "t", target="label", features=["doors"], fold_column="part")
    is_warned = any("--group 'customer_id'" in str(each.message) for each in caught)
    assert is_warned == (customer != "i")


# Each lies on the edge of a slice, or just beside one, or far from the others.
AWKWARD = [
    near
    for edge in (0.001, 0.1, 0.3, 1.0, 1.23, 9.99, 10.0, 99.9, 1000.0, 1230.0, 4.56e15)
    for signed in (edge, -edge)
    for near in (signed, math.nextafter(signed, 0), math.nextafter(signed, 2 * signed))
]


@pytest.mark.parametrize("options", [{}, {"row_weight": "w"}])
@pytest.mark.parametrize("decimals", [1, 12])
def test_many_numbers_are_counted_in_their_own_slices(con, monkeypatch, decimals, options):
    monkeypatch.setattr("sqlnb.kinds.ranged._ROWS_TO_GATHER", 1)
    random = numpy.random.default_rng(0)
    x = [*random.normal(5, 9, 30_000).round(decimals).tolist(), *AWKWARD * 3, 0.0]
    rows = pandas.DataFrame({"x": x, "w": random.integers(1, 4, len(x)), "y": 0})
    rows.loc[::2, "y"] = 1
    con.from_df(pandas.concat([rows, rows])).create("t")
    textbook.train(con, "t", target="y", features=["x"], kinds={"x": "ranged"}, **options)

    three_digits = decimal.Context(3, decimal.ROUND_FLOOR)
    rows["low"] = [float(three_digits.create_decimal(repr(each))) for each in x]
    rows["n"] = 2 * (rows["w"] if options else 1)
    rows["offsets"] = rows["n"] * (rows["x"] - rows["low"])
    rows["squares"] = rows["offsets"] * (rows["x"] - rows["low"])
    due = rows.groupby(["low", "y"], as_index=False)[["n", "offsets", "squares"]].sum()
    found = con.sql("SELECT low, class, n, offsets, squares FROM nb.model_slices ORDER BY ALL").df()
    assert found.to_numpy(float) == pytest.approx(due.to_numpy(float), rel=1e-9, abs=1e-12)
