"""Points, and reasons by column, are the same on every engine."""

from functools import partial

import pytest

from tests.engines.test_conformance import MIXED, TICKETS, checks_text
from tests.engines.trials import Trial
from tests.support import PLANS, with_reasons_by_column

COLUMNS = ["colour", "size", "height", "member"]


@pytest.mark.slow
def test_points_and_reasons_by_column(con, warehouse):
    rows = MIXED.format(0, 600), MIXED.format(700, 720)
    trial = Trial(con, warehouse, *rows, auto=True, features=COLUMNS, missing="category")
    assert any(row["kind"] in ("pair", "triple") for row in trial.model.show(top=0).features)
    for plan in PLANS:
        found = trial.scores(plan=plan, positive="b", points="600,50,20", reasons=3)
    named = {text.partition(" = ")[0] for row in found for text in row[-3:] if text}
    assert len(named) > 2
    assert named <= set(COLUMNS)


def test_points_of_a_model_that_the_warehouse_trains(con, warehouse):
    rows = f"SELECT colour, size, label = 'a' AS label FROM ({MIXED.format(0, 40)})"
    trial = Trial(con, warehouse, rows)
    trial.scores(positive=True, points="600,50,20")
    trial.trains(positive=True, points="600,50,20")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"kinds": {"message": "bernoulli"}, "ngrams": 2}, {"char_ngrams": 3}],
    ids=["phrases", "characters"],
)
def test_reasons_are_the_rows_own_words(con, warehouse, options):
    fresh = f"(FROM ({TICKETS}) LIMIT 5) UNION ALL VALUES (NULL, 'fax', ''), ('? !', NULL, '')"
    trial = Trial(con, warehouse, TICKETS, fresh, target="topic", **options)
    with_reasons_by_column(con, trial.model)
    checks_text(trial, *(partial(trial.scores, plan=p, reasons=3, id="row_no") for p in PLANS))
