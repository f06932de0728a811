"""Large tables and many classes take quicker forms of SQL, which must give the same answers."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

import sqlnb
from tests import reference, textbook
from tests.support import create, posteriors


def categories(rows, classes, sizes, seed=0):
    """With NULLs, and a rare value or two."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(rows) % classes)
    frame = pd.DataFrame(
        {
            f"c{place}": ((codes * (place + 1) + rng.geometric(0.4, rows)) % size).astype(str)
            for place, size in enumerate(sizes)
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    kinds = dict.fromkeys(frame, "categorical")
    return frame.assign(label=codes, part=rng.integers(3, size=rows)), kinds


def documents(rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=rows)
    words = 2 * codes[:, None] + rng.geometric(0.2, (rows, 4))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"id": range(rows), "body": texts, "label": codes})


@pytest.mark.slow
def test_a_compressed_table_and_a_parquet_file_are_read_by_their_dictionaries(tmp_path):
    rows, kinds = categories(210_000, 3, [2, 7, 24, 25, 60])
    # So some of the values are unseen.
    learned = rows[:60]
    expected = reference.posteriors(learned, rows, "label", kinds)
    with duckdb.connect(tmp_path / "large.duckdb") as con:
        create(con, "every", rows)
        con.execute("CHECKPOINT").table("every").write_parquet(str(tmp_path / "every.parquet"))
        model = textbook.train(con, learned, target="label", features=list(kinds), kinds=kinds)
        for source in ("every", tmp_path / "every.parquet"):
            scored = model.predict(source, keep=[], probabilities=True)
            np.testing.assert_allclose(scored.df().iloc[:, 2:], expected, atol=1e-9, rtol=0)
        hits = expected.argmax(axis=1) == rows["label"]
        assert model.evaluate("every").accuracy == pytest.approx(hits.mean())


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(st.integers(10, 30), st.lists(st.integers(1, 90), min_size=1, max_size=8), st.integers(0, 9))
def test_many_classes_are_looked_up_in_bundles(classes, sizes, seed):
    rows, kinds = categories(600, classes, sizes, seed)
    learned, new = rows[:500], rows[500:].replace("1", "unseen")
    with duckdb.connect() as con:
        model = textbook.train(con, learned, target="label", features=list(kinds), kinds=kinds)
        create(con, "new", new)
        expected = reference.posteriors(learned, new, "label", kinds)
        for source in ("new", new):
            np.testing.assert_allclose(
                posteriors(model, source, plan="wide"), expected, atol=1e-9, rtol=0
            )
        review = {"keep": [], "min_confidence": 0, "plan": "wide"}
        flags = [row[-1] for row in model.predict("new", **review).fetchall()]
        assert flags == [
            not any(row[c] in set(learned[c].dropna()) for c in kinds) for _, row in new.iterrows()
        ]


@pytest.mark.slow
@pytest.mark.parametrize("first_fold", [0, -7, 2**31 - 3])
@pytest.mark.parametrize("columns", [9, 60])
def test_folds_of_many_columns_equal_refits(con, columns, first_fold):
    rows, kinds = categories(900, 4, [40, 3, 70] * (columns // 3))
    rows["part"] += first_fold
    result = textbook.cross_validate(
        con,
        rows,
        target="label",
        features=list(kinds),
        kinds=kinds,
        fold_column="part",
        plan="wide",
    )
    for fold in result.folds:
        is_tested = rows["part"] == fold["fold"]
        p = reference.posteriors(rows[~is_tested], rows[is_tested], "label", kinds)
        assert fold["log_loss"] == pytest.approx(metrics.log_loss(rows["label"][is_tested], p))


@pytest.mark.parametrize("name_of_id", ["id", "RowID"])
def test_documents_spread_over_threads_keep_their_order(con, name_of_id):
    con.execute("SET threads = 3")
    rows = documents(13_000, 1).assign(id=lambda each: -each["id"])
    create(con, "texts", rows.rename(columns={"id": name_of_id}))
    # Gaps in the table's own numbering, and rows that are not committed and so have none yet.
    con.execute(f"DELETE FROM texts WHERE {name_of_id} % 10 = 0")
    con.execute("BEGIN")
    added = documents(500, 2)
    con.from_df(added).insert_into("texts")
    rows = pd.concat([rows[rows["id"] % 10 != 0], added])

    model = textbook.train(con, "texts", target="label", features=["body"])
    scored = model.predict("texts", probabilities=True)
    assert ("rowid >=" in scored.sql_query()) == (name_of_id == "id")
    found = scored.df()
    assert list(found.columns[:4]) == [name_of_id, "body", "label", "prediction"]
    assert list(found[name_of_id]) == list(rows["id"])
    expected = reference.posteriors(rows, rows, "label", {"body": "multinomial"})
    np.testing.assert_allclose(found.iloc[:, -3:], expected, atol=1e-9, rtol=0)
    indexes = model.explain("texts").aggregate("MIN(row_index), MAX(row_index)").fetchall()
    assert indexes == [(1, len(rows))]


def test_a_wide_table_spread_over_threads_keeps_its_order(con, monkeypatch):
    monkeypatch.setattr("sqlnb.scoring.duckdb_forms._TERMS_TO_SPLIT", 1)
    con.execute("SET threads = 3")
    rows, kinds = categories(13_000, 4, [3, 9, 14] * 8)
    create(con, "wide", rows.assign(id=-rows.index))
    model = textbook.train(con, "wide", target="label", features=list(kinds), kinds=kinds)
    scored = model.predict("wide", keep=["id"], probabilities=True)
    assert "rowid >=" in scored.sql_query()
    found = scored.df()
    assert list(found["id"]) == list(-rows.index)
    expected = reference.posteriors(rows, rows, "label", kinds)
    np.testing.assert_allclose(found.iloc[:, 3:], expected, atol=1e-9, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"calibrate": True},
        {"kinds": {"body": "bernoulli"}, "ngrams": 2},
        {"features": ["id", "size"], "kinds": {"id": "complement", "size": "complement"}},
    ],
)
def test_both_plans_give_the_same_reasons_among_words(con, options):
    rows = documents(300, 3).assign(size=lambda each: each["body"].str.len())
    rows.loc[::7, "body"] = None
    model = textbook.train(con, rows, target="label", **({"features": ["body"]} | options))
    wide, long = (
        model.predict(rows, keep=[], reasons=3, plan=plan).project("* EXCLUDE confidence")
        for plan in ("wide", "long")
    )
    assert wide.fetchall() == long.fetchall()
    assert any(row[1] for row in wide.fetchall())


def test_the_plan_is_chosen_by_the_rows_that_would_repay_its_planning(con):
    rows, kinds = categories(20_000, 20, [5] * 8)
    model = textbook.train(con, rows, target="label", features=list(kinds), kinds=kinds)
    for size, plan in ((200, "long"), (20_000, "wide")):
        create(con, "some", rows[:size])
        assert model.predict("some").sql_query() == model.predict("some", plan=plan).sql_query()


@pytest.mark.parametrize(("columns", "has_logarithms"), [(3, False), (40, True)])
def test_odds_are_multiplied_only_where_they_cannot_overflow(con, columns, has_logarithms):
    """With so little smoothing, each column can change the odds by e to the 24th."""
    rows, kinds = categories(300, 3, [30] * columns)
    model = textbook.train(con, rows, target="label", features=list(kinds), kinds=kinds, alpha=1e-9)
    assert ("EXP(" in model.predict(rows, plan="wide").sql_query()) == has_logarithms
    scores = reference.log_scores(rows, rows, "label", kinds, alpha=1e-9)
    found = model.predict(rows, plan="wide", positive=1, points=[0, 1, 1e6 * np.log(2)]).df()
    assert list(found["prediction"]) == reference.predictions(scores, [0, 1, 2])
    np.testing.assert_allclose(found["confidence"], softmax(scores, axis=1).max(axis=1), atol=1e-9)
    log_odds = scores[:, 1] - np.logaddexp(scores[:, 0], scores[:, 2])
    np.testing.assert_allclose(found["points"] / 1e6, -log_odds, atol=1e-5)


def test_a_query_does_not_grow_with_values_that_too_few_rows_would_repay(con):
    lengths = []
    for values in (600, 3000):
        con.execute(
            f"""CREATE OR REPLACE TABLE t AS SELECT 'v' || i % {values} AS x, i % 3 AS y
                FROM range(12000) AS t(i)"""
        )
        scored = textbook.train(con, "t", target="y", kinds={"x": "categorical"}).predict("t")
        assert all(y == prediction for _, y, prediction, _ in scored.fetchall())
        lengths.append(len(scored.sql_query()))
    assert lengths[1] < 1.01 * lengths[0] < 5000


def test_values_that_look_like_the_separators_of_a_list(con):
    values = ["", "-", "--", "a|b", "a", "b", "it's"]
    for known in (values, [each for each in values if "|" not in each]):
        rows = pd.DataFrame({"x": known * 3, "label": [n % 3 for n in range(len(known))] * 3})
        new = pd.DataFrame({"x": [*values, "---", None]})
        model = textbook.train(con, rows, target="label", kinds={"x": "categorical"})
        expected = reference.posteriors(rows, new, "label", {"x": "categorical"})
        np.testing.assert_allclose(posteriors(model, new, plan="wide"), expected, atol=1e-9)


@pytest.mark.parametrize(
    "options", [{"probabilities": True}, {"reasons": 2, "min_confidence": 0.7}]
)
def test_a_tuned_export_for_duckdb_needs_no_join_and_no_sort(con, options):
    con.execute(
        """CREATE TABLE t AS SELECT ['red', 'it''s', NULL][i % 3 + 1] AS colour, i % 7 > 2 AS big,
             NULLIF(i % 41, 0) / 4 AS size, (i % 3 = 0) <> (i % 7 > 2) OR i % 41 > 35 AS y
           FROM range(900) AS t(i)"""
    )
    model = sqlnb.train(con, "t", target="y", auto=True)
    con.execute("INSERT INTO t VALUES ('unseen', NULL, 1e9, NULL)")
    query = model.predict_sql("t", dialect="duckdb", **options)
    assert "JOIN" not in query
    assert "ORDER BY" not in query
    pd.testing.assert_frame_equal(con.sql(query).df(), model.predict("t", **options).df())
