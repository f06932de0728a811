"""Whatever options are combined, on whatever small table, there is a result or a SqlnbError."""

import duckdb
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

import sqlnb
from sqlnb import SqlnbError

# Each is an expression of the row's number, i.
LABELS = [
    "['a', 'b'][i % 2 + 1]",
    "['a', 'b', 'c'][i % 3 + 1]",
    "if(i = 3, 'b', 'a')",
    "if(i = 5, 'b', ['a', 'c'][i % 2 + 1])",
    "if(i % 7 = 0, NULL, if(i < 9, 'a', 'b'))",
]
COLUMNS = {
    "category": (
        "['u', 'v', '', NULL, 'U'][(hash(i) % 5 + 1)::INT]",
        ["categorical", "multinomial"],
    ),
    "number": ("if(i % 5 = 0, NULL, i % 2 + hash(i) % 9 / 4)", ["gaussian", "binned"]),
    "extreme": ("[1e99, -1e-99, 'nan'::DOUBLE, 0][i % 4 + 1]", ["gaussian", "binned"]),
    "constant": ("1.5", ["gaussian", "binned", "categorical"]),
    "missing": ("NULL::DOUBLE", ["gaussian", "binned", "categorical"]),
    "flag": ("i % 3 = 0", ["bernoulli", "categorical"]),
    "tally": ("i % 4", ["multinomial", "bernoulli", "complement", "binned"]),
    "day": ("DATE '2024-01-01' + (i // 2)::INT", ["binned", "categorical"]),
    "note": (
        "if(i % 6 = 0, '', 'it''s w' || i % 4 || ' über ' || hash(i) % 30)",
        ["multinomial", "bernoulli", "complement"],
    ),
    "tags": ("[[], ['p'], ['p', NULL, 'q']][i % 3 + 1]", ["multinomial", "bernoulli"]),
}
WEIGHTS = ["i % 3", "0.01", "i % 4 * 7.5", "if(i = 1, 1e12, 1)", "(1 + i % 2) * 50", "i - 1"]


def some_of(**choices):
    """Keywords, each of which is absent more often than not."""
    drawn = {name: st.sampled_from([None] * 2 * len(each) + each) for name, each in choices.items()}
    return st.fixed_dictionaries(drawn).map(
        lambda found: {name: value for name, value in found.items() if value is not None}
    )


def one_of(*choices):
    return st.sampled_from([{}, *choices])


MODELLING = some_of(
    auto=[True],
    calibrate=[True],
    fit_weights=[True],
    structure=["tree"],
    row_weight=["w"],
    alpha=[0, 50],
    prior=["uniform"],
    ngrams=[2],
    min_count=[500],
)
ORDERING = one_of({}, {"group": "g"}, {"time": "t"})
FOLDING = one_of({"folds": 2}, {"folds": 3, "split": "contiguous"}, {"fold_column": "g"})
DECIDING = one_of(
    {"positive": "b"},
    {"positive": "b", "threshold": 0.3},
    {"positive": "a", "threshold": 1},
    {"costs": {("b", "a"): 9}},
    {"costs": {("a", "b"): 0, ("b", "b"): -1}, "positive": "b"},
)
PLANNING = some_of(plan=["wide", "long"])
STORING = one_of({"into": "p", "probabilities": True}, {"save_best": "best"}, {"detail": True})
PREDICTING = some_of(top=[1, 9], reasons=[2], min_confidence=[0.6], probabilities=[True], limit=[2])


def attempt(call, *arguments, **options):
    """The result, with any lazy rows read, or None after a SqlnbError."""
    note(f"{call.__name__}: {options}")
    try:
        result = call(*arguments, **options)
    except SqlnbError as error:
        # A message from the engine about our own SQL is a crash in other words.
        assert "DuckDB says" not in str(error)  # noqa: PT017
        return None
    return result.fetchall() if isinstance(result, duckdb.DuckDBPyRelation) else result


@pytest.mark.slow
@given(st.data())
def test_any_options_on_an_awkward_table(data):
    draw = data.draw
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3, unique=True))
    columns = ", ".join(f"{COLUMNS[name][0]} AS {name}" for name in names)
    table = f"""SELECT {columns}, {draw(st.sampled_from(LABELS))} AS y, i % 5 AS g, i // 3 AS t,
                  {draw(st.sampled_from(WEIGHTS))} AS w
                FROM range({draw(st.sampled_from([12, 140, 4, 40]))}) AS r(i)"""
    note(table)
    kinds = draw(some_of(**{name: COLUMNS[name][1] for name in names}))
    options = {"target": "y", "kinds": kinds, **draw(MODELLING), **draw(ORDERING)}
    options["exclude"] = [name for name in "gtw" if name not in options.values()]
    deciding = draw(DECIDING) | draw(PLANNING)
    with duckdb.connect() as con:
        con.execute(f"CREATE TABLE t AS {table}")
        attempt(
            sqlnb.cross_validate, con, "t", **options, **deciding, **draw(FOLDING), **draw(STORING)
        )
        if model := attempt(sqlnb.train, con, "t", **options):
            attempt(model.predict, "t", **deciding, **draw(PREDICTING))
            attempt(model.evaluate, "t", **deciding, **draw(some_of(row_weight=["w"])))
            attempt(model.explain, "t", positive=deciding.get("positive"))
