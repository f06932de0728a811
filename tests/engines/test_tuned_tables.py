"""The tables of --auto, and NULL as a category, give sqlnb's answers on every engine."""

import pytest

from tests.engines.test_conformance import FUNCTIONS
from tests.engines.trials import Trial

# The label depends on three flags together, on a number and a category together, and on NULLs.
ROWS = """
SELECT a, b, c, colour, amount, zip, seen,
  CASE WHEN amount IS NULL OR colour IS NULL THEN 'blank' WHEN zip IS NULL THEN 'lost'
    WHEN hour(seen) < 6 OR isodow(seen) = 7 THEN 'night'
    WHEN (amount > 50) = (colour = 'red') THEN 'match'
    WHEN (a = b) = c THEN 'odd' ELSE 'even' END AS label
FROM (
  SELECT hash(i || '/1') % 2 = 0 AS a, hash(i || '/2') % 2 = 0 AS b, hash(i || '/3') % 2 = 0 AS c,
    CASE WHEN i % 17 > 0 THEN ['red', 'o''range'][(hash(i || '/4') % 2 + 1)::INTEGER] END AS colour,
    CASE WHEN i % 19 > 0 THEN (hash(i || '/5') % 10 * 10.5)::DOUBLE END AS amount,
    CASE WHEN i % 23 > 0 THEN (hash(i || '/6') % 3)::BIGINT END AS zip,
    TIMESTAMP '2024-01-01' + to_hours((hash(i || '/7') % 1000)::INTEGER) AS seen
  FROM range({}, {}) t(i))"""


def checked(trial):
    trial.scores(probabilities=True)
    trial.scores(plan="long")
    trial.trains()
    if trial.warehouse.dialect in FUNCTIONS:
        trial.calls()


@pytest.mark.slow
def test_auto(con, warehouse):
    rows = ROWS.format(0, 1200), ROWS.format(5000, 5060)
    trial = Trial(con, warehouse, *rows, auto=True, max_pairs=4, kinds={"zip": "categorical"})
    kinds = {row["kind"] for row in trial.model.show(top=0).features}
    assert kinds == {"tuned", "pair", "triple"}
    checked(trial)


@pytest.mark.slow
def test_null_as_a_category(con, warehouse):
    cuts = {"amount": [20, 50.5], "seen": ["2024-01-20"]}
    rows = ROWS.format(0, 200), ROWS.format(5000, 5060)
    checked(Trial(con, warehouse, *rows, missing="category", cuts=cuts))
