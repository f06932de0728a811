"""One rule for each column: however a table writes a value, it gets the same answer."""

import datetime
import random
import sqlite3
import unicodedata

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlnb
from sqlnb import SqlnbError
from tests import textbook

pytestmark = pytest.mark.filterwarnings("ignore::sqlnb.SqlnbWarning")

PLANS, CITIES = ["Basic", "Gold Plus", "Café", "true"], [f"Saint Éloi {n}" for n in range(30)]


def widened(text):
    return "".join(chr(ord(c) + 0xFEE0) if c.isascii() and c.isalnum() else c for c in text)


RESPELLINGS = [
    str.upper,
    str.lower,
    lambda text: f" {text}\N{NO-BREAK SPACE}",
    lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    lambda text: unicodedata.normalize("NFD", text),
    widened,
]


def customers(rows=400):
    draw = random.Random(1)
    plans, cities = draw.choices(PLANS, k=rows), draw.choices(CITIES, k=rows)
    odds = [
        (PLANS.index(p) + CITIES.index(c) % 2 + 0.5) / 5 for p, c in zip(plans, cities, strict=True)
    ]
    left = ["yes" if draw.random() < p else "no" for p in odds]
    notes = [f"{'rất tệ' if y == 'yes' else 'tuyệt vời'} order no {n}" for n, y in enumerate(left)]
    return pd.DataFrame({"plan": plans, "city": cities, "note": notes, "left": left})


def respelled(frame, seed, share=1.0):
    draw = random.Random(seed)
    return frame.apply(
        lambda cells: cells.map(
            lambda x: draw.choice(RESPELLINGS)(x) if draw.random() < share else x
        )
    )


def scores(model, rows, **options):
    return model.predict(rows, positive="yes", **options).df()["score"].to_numpy()


@pytest.fixture
def con():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def models():
    with duckdb.connect() as con:
        rows = customers()
        yield [
            textbook.train(con, rows, target="left", name="plain"),
            sqlnb.train(con, rows, target="left", name="tuned", exclude="note"),
        ]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(0, 1), st.sampled_from(["wide", "long"]))
def test_respelling_the_rows_changes_no_score(models, seed, which, plan):
    rows = customers(60)
    found = scores(models[which], respelled(rows, seed), plan=plan)
    np.testing.assert_allclose(found, scores(models[which], rows), rtol=1e-9)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans())
def test_respelling_some_training_rows_changes_no_score(models, seed, auto):
    rows, options = customers(), {"exclude": "note"} if auto else {}
    with duckdb.connect() as con:
        model = sqlnb.train(con, respelled(rows, seed, 0.1), target="left", auto=auto, **options)
        assert model.classes == ["no", "yes"]
        np.testing.assert_allclose(scores(model, rows), scores(models[auto], rows), rtol=1e-9)


@pytest.mark.parametrize("plan", ["wide", "long"])
def test_a_full_stop_after_a_value_is_a_spelling_of_it(con, models, plan):
    rows, odd = customers(), customers()
    odd.loc[::9, ["plan", "left"]] += "."
    model = textbook.train(con, odd, target="left")
    np.testing.assert_allclose(scores(model, odd, plan=plan), scores(models[0], rows))
    assert model.evaluate(odd).rows == len(rows)


def test_a_tuned_text_takes_a_no_break_space_for_a_space(con):
    rows = customers()[["note", "left"]]
    model = sqlnb.train(con, rows, target="left")
    odd = rows.assign(note=rows.note.str.replace(" ", "\N{NO-BREAK SPACE}"))
    np.testing.assert_allclose(scores(model, odd), scores(model, rows), rtol=1e-9)


def test_a_large_stored_table_is_folded_by_its_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlnb.query.source._CELLS_FOR_DICTIONARIES", 1)
    rows = customers().drop(columns="note")
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        con.from_df(respelled(rows, 3)).create("odd")
        model = textbook.train(con, rows, target="left")
        np.testing.assert_allclose(scores(model, "odd", plan="wide"), scores(model, rows))


def test_a_stored_table_of_ascii_is_folded_and_so_is_a_wide_cell_added_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlnb.query.source._CELLS_FOR_DICTIONARIES", 1)
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        con.execute("CREATE TABLE t (shop TEXT DEFAULT 'main', x TEXT)")
        con.execute("INSERT INTO t (x) SELECT ['red', 'blue'][i % 2 + 1] FROM range(40) r(i)")
        model = textbook.train(con, sqlnb.Query("SELECT *, x = 'red' AS y FROM t"), target="y")
        con.execute("DELETE FROM t; INSERT INTO t (x) VALUES (' RED'), ('Blue'); BEGIN")
        assert model.predict("t", plan="wide").df().prediction.tolist() == [True, False]
        con.execute("INSERT INTO t (x) VALUES ('ｒｅｄ')")
        assert model.predict("t", plan="wide").df().prediction.tolist() == [True, False, True]


def test_labels_are_matched_in_any_spelling(models):
    rows = customers(100)
    usual, odd = (models[1].evaluate(each) for each in (rows, respelled(rows, 2)))
    assert odd.log_loss == pytest.approx(usual.log_loss)
    assert len(models[1].predict(rows, positive="YES").df()) == 100


def test_other_spellings_are_no_drift(models):
    features = models[0].drift(respelled(customers(), 4)).features
    assert max(row["psi"] for row in features) < 0.01


def test_cross_validation_joins_spellings(con):
    rows = customers().drop(columns="note")
    folds = {"fold": np.arange(len(rows)) % 3}
    usual, odd = (
        textbook.cross_validate(con, each.assign(**folds), target="left", fold_column="fold")
        for each in (rows, respelled(rows, 5, 0.3))
    )
    assert [f["log_loss"] for f in odd.folds] == pytest.approx([f["log_loss"] for f in usual.folds])


def test_update_and_forget_take_any_spelling(con, models, caplog):
    rows = customers()
    model = textbook.train(con, rows[:300], target="left")
    before = scores(model, rows)
    with caplog.at_level("INFO", "sqlnb"):
        model.update(respelled(rows[300:], 7))
    assert "in column 'left' for" in caplog.text
    np.testing.assert_allclose(scores(model, rows), scores(models[0], rows))
    model.forget(respelled(rows[300:], 8))
    np.testing.assert_allclose(scores(model, rows), before)


def test_a_forgotten_value_is_named_in_no_spelling(con):
    secret = pd.DataFrame({"x": ["Secret", "Secret", "SECRET"], "y": ["yes"] * 3})
    rows = pd.concat([secret, pd.DataFrame({"x": ["one", "two"], "y": ["yes", "no"]})])
    textbook.train(con, rows, target="y").forget(secret)
    assert "secret" not in str(con.sql("FROM nb.models").fetchall()).lower()


@pytest.mark.parametrize("codes", [("a", "A"), ("x1b", "X1b"), ("Aa", "aa")])
def test_codes_that_differ_in_case_are_refused(con, codes):
    rows = pd.DataFrame({"code": codes * 10, "y": ["yes", "no"] * 10})
    with pytest.raises(SqlnbError, match=r"two codes.*--text .code"):
        textbook.train(con, rows, target="y")
    apart = textbook.train(con, rows, target="y", text="code")
    assert list(scores(apart, rows[:2])) == pytest.approx([11 / 12, 1 / 12])
    joined = textbook.train(con, rows, target="y", allow="case-codes")
    assert list(scores(joined, rows[:2])) == pytest.approx([0.5, 0.5])


def test_ids_of_mixed_case_are_refused_and_brands_are_not(con):
    def train(values):
        rows = pd.DataFrame({"x": values * 4, "y": ["yes", "no"] * 2 * len(values)})
        return textbook.train(con, rows, target="y")

    with pytest.raises(SqlnbError, match="two codes"):
        train(["aBcD", "AbcD", "xYzz", "xyZz", "qRst", "QrsT", "Abba", "abba"])
    train(["iPad", "IPad", "YouTube", "youtube"])


def test_truth_values_are_read_in_any_spelling(con):
    rows = pd.DataFrame({"x": [True, False] * 4, "y": ["yes", "no"] * 4})
    odd = pd.DataFrame({"x": ["TRUE\N{NO-BREAK SPACE}", widened("false")]})
    assert scores(textbook.train(con, rows, target="y"), odd) == pytest.approx([5 / 6, 1 / 6])


@pytest.mark.parametrize("auto", [False, True])
def test_the_frame_that_pandas_reads_gives_the_model_of_its_file(con, tmp_path, auto):
    draw = np.random.default_rng(0)
    day = pd.Series(pd.to_datetime("2021-01-01") + pd.to_timedelta(draw.integers(0, 999, 600), "D"))
    taken = pd.to_datetime(draw.integers(0, 9_000, 600), unit="s").strftime("%H:%M:%S")
    year = pd.Series(2005 + draw.integers(0, 3, 600), dtype="Int64").mask(day.dt.day == 1)
    is_yes = draw.random(600) < 0.1 + 0.4 * (day.dt.month < 7) + 0.4 * (year.fillna(0) == 2006)
    labels = np.where(is_yes | (taken > "02"), "yes", "no")
    rows = pd.DataFrame({"day": day, "year": year, "taken": taken, "y": labels})
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    expected = scores(sqlnb.train(con, path, target="y", auto=auto), path)
    model = sqlnb.train(con, frame := pd.read_csv(path), target="y", auto=auto)
    frame.to_sql("days", other := sqlite3.connect(":memory:"), index=False)
    exported = pd.read_sql(model.predict_sql("days", dialect="sqlite", positive="yes"), other)
    other.close()
    np.testing.assert_allclose(sorted(exported["score"]), sorted(expected))
    frame.to_parquet(parquet := tmp_path / "rows.parquet")
    stored = sqlnb.train(con, parquet, target="y", auto=auto, name="stored")
    for found in (scores(model, frame), scores(model, path), scores(stored, frame)):
        np.testing.assert_allclose(found, expected)


def test_models_that_spell_a_value_differently_are_not_merged(con):
    for name, x in (("one", "red"), ("other", "Red")):
        textbook.train(
            con, pd.DataFrame({"x": [x, "blue"], "y": ["a", "b"]}), target="y", name=name
        )
    with pytest.raises(SqlnbError, match="one has 'red' and another 'Red'"):
        sqlnb.merge(con, ["one", "other"], name="both")


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_an_export_matches_other_spellings(con, dialect, auto):
    rows = customers().drop(columns="note")
    model = sqlnb.train(con, rows, target="left", auto=auto)
    odd = rows.assign(
        plan=rows.plan.str.title() + " ", city=rows.city.str.replace("Saint ", "SAINT\xa0")
    )
    query = model.predict_sql("odd", dialect=dialect, positive="yes")
    if dialect == "duckdb":
        found = con.sql(query).df()
    else:
        odd.to_sql("odd", other := sqlite3.connect(":memory:"), index=False)
        found = pd.read_sql(query, other)
        other.close()
    np.testing.assert_allclose(sorted(found["score"]), sorted(scores(model, rows)))


def test_an_export_names_no_spelling_of_a_rare_value(con):
    rows = customers().drop(columns="note")
    rows.loc[:2, "plan"] = ["Zoë", "Zoë", "ZOË"]
    model = sqlnb.train(con, rows, target="left", max_bins=8)
    assert "zoë" not in model.predict_sql("rows", dialect="postgres", reasons=1).lower()


def amounts():
    draw = np.random.default_rng(0)
    y = draw.choice(["yes", "no"], 300)
    return pd.DataFrame({"x": (draw.normal(1000, 900, 300) + (y == "yes") * 900).round(2), "y": y})


@pytest.mark.parametrize(
    "write",
    [
        lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}",
        lambda x: f"{x:,.2f}\xa0€".translate(str.maketrans(",.", ".,")),
        lambda x: f"{x:.2f}%",
        lambda x: f"CHF {x:,.2f}".replace(",", "'"),
        lambda x: f"{abs(x):.2f}{'-' * (x < 0)}",
        lambda x: widened(f"{x:.2f}"),
        lambda x: f"{x:.2f}".replace("-", "\N{MINUS SIGN}"),
        lambda x: f"{x:.2f}\xa0Kč",
        lambda x: f"Rs. {x:,.2f}",
        lambda x: f"{x:.2f}°C",
    ],
)
def test_numbers_in_a_column_of_text_are_numbers(con, write):
    rows = amounts()
    rows.loc[::20, "x"] = None
    odd = rows.assign(x=rows.x.map(write, na_action="ignore").fillna("unknown"))
    expected = scores(textbook.train(con, rows, target="y"), rows)
    model = textbook.train(con, odd, target="y")
    exported = con.sql(model.predict_sql("odd", dialect="duckdb", positive="yes")).df()["score"]
    for found in (scores(model, odd), scores(model, rows), exported):
        np.testing.assert_allclose(found, expected)


def test_a_tuned_model_reads_amounts_and_durations(con):
    rows = amounts()
    expected = scores(sqlnb.train(con, rows, target="y"), rows)
    for x in (
        rows.x.map("{:,.2f} USD".format),
        pd.to_timedelta((rows.x * 1000).round(), unit="ms"),
    ):
        model = sqlnb.train(con, rows.assign(x=x), target="y")
        np.testing.assert_allclose(scores(model, rows.assign(x=x)), expected)


def test_a_table_is_read_as_the_training_file_was(con, tmp_path):
    amounts().to_csv(path := tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    model = textbook.train(con, path, target="y", na="-999")
    expected = scores(model, pd.DataFrame({"x": [None, 1.25]}))
    for cells in ([-999, 1.25], ["-999", "1,250"], ["-999,0", "1,25"]):
        np.testing.assert_allclose(scores(model, pd.DataFrame({"x": cells})), expected)


def test_a_sentinel_does_not_flatten_the_plain_model(con):
    draw, y = np.random.default_rng(0), np.array(["yes", "no"] * 400)
    x = np.where(draw.random(800) < 0.05, -999, draw.uniform(20, 40, 800) + 30 * (y == "no"))
    model = textbook.train(con, pd.DataFrame({"x": x, "y": y}), target="y")
    assert scores(model, pd.DataFrame({"x": [25, 65]})) == pytest.approx([1, 0], abs=0.05)


@pytest.mark.parametrize("plan", ["wide", "long"])
def test_a_four_byte_float_is_not_below_its_own_cut(con, plan):
    rows = pd.DataFrame({"x": np.float32([0.6, 0.7] * 8), "y": ["no", "yes"] * 8})
    model = textbook.train(con, rows, target="y", cuts={"x": [0.7]})
    for cells in (rows[:2], pd.DataFrame({"x": [0.6, 0.7]})):
        assert scores(model, cells, plan=plan) == pytest.approx([0.1, 0.9])


def test_hours_are_those_of_training_or_refused(con, tmp_path):
    zone = datetime.timezone(datetime.timedelta(hours=-8))
    at = pd.Series(pd.date_range("2024-01-01", periods=600, freq="7h", tz=zone))
    model = sqlnb.train(
        con, pd.DataFrame({"at": at, "y": np.where(at.dt.hour < 12, "yes", "no")}), target="y"
    )
    expected = scores(model, pd.DataFrame({"at": at}))
    assert np.ptp(expected) > 0.9
    np.testing.assert_allclose(scores(model, pd.DataFrame({"at": at.astype(str)})), expected)
    naive = at.dt.tz_localize(None)
    pd.DataFrame({"at": naive}).to_csv(tmp_path / "rows.csv")
    with pytest.raises(SqlnbError, match="--allow time-zones"):
        model.predict(tmp_path / "rows.csv")
    for cells in (naive, naive.astype(str), at.dt.date, at.map(lambda x: int(x.timestamp()))):
        with pytest.raises(SqlnbError, match=r"Column 'at'.*--allow"):
            model.predict(pd.DataFrame({"at": cells}))


def test_hours_are_learned_from_text_and_not_taken_from_a_bare_date(con):
    at = pd.Series(pd.date_range("2024-01-01", periods=600, freq="7h", tz="America/Denver"))
    rows = pd.DataFrame({"at": at, "y": np.where(at.dt.hour < 12, "yes", "no")})
    expected = scores(sqlnb.train(con, rows, target="y"), rows)
    model = sqlnb.train(con, texts := rows.astype(str), target="y")
    for each in (rows, texts):
        np.testing.assert_allclose(scores(model, each), expected)
    with pytest.raises(SqlnbError, match="offsets, written as text"):
        model.predict_sql("t", dialect="postgres")
    model = sqlnb.train(con, rows.assign(at=at.dt.tz_localize(None)), target="y")
    with pytest.raises(SqlnbError, match="'at' no longer holds times"):
        model.predict(rows.assign(at=at.dt.strftime("%Y-%m-%d")))


def test_rows_that_the_model_cannot_use_are_refused_before_writing(con):
    rows = amounts().assign(color=["red", "blue"] * 150)
    model = textbook.train(con, rows, target="y")
    with pytest.raises(SqlnbError, match=r"no longer holds numbers.*unreadable-cells"):
        model.predict(rows[:30].assign(x="high"), into="scored")
    with pytest.raises(SqlnbError, match=r"No cell of 30 rows.*no-match"):
        model.predict(rows[:30].assign(x=np.nan, color=["rot", "blau"] * 15), into="scored")
    assert "scored" not in con.sql("SHOW TABLES").df()["name"].tolist()
    # One row, one new value, and new values that only come first are no fault.
    model.predict(rows[:1].assign(x="high", color="green"))
    model.predict(rows[:30].assign(color="green"))
    model.predict(pd.concat([rows.assign(x=np.nan, color="green")] * 4 + [rows]))
