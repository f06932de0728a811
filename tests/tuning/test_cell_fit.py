"""The fitter behind `--auto`, on rows that are drawn from known scores."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from sqlnb.tuning.cells.fit import fit_cells
from sqlnb.tuning.cells.priors import Table
from sqlnb.tuning.cells.regression import Regression
from sqlnb.tuning.cells.tables import NOTHING, CellColumn, Grid, Rows

SIZE = 16


def ranges(count, **first):
    columns = [CellColumn(f"x{at}", SIZE, is_ordered=True) for at in range(count)]
    return [replace(columns[0], **first), *columns[1:]]


def rows_of(cells, actual, classes=2):
    count = len(actual)
    dense = np.zeros((0, count, classes))
    return Rows(cells, actual.astype(int), np.ones(count), np.arange(count) % 3, dense)


def drawn(log_odds, columns, count=3000, seed=0, nulls=False):
    draw = np.random.default_rng(seed)
    cells = draw.integers(SIZE + nulls, size=(columns, count))
    return rows_of(cells, draw.random(count) < expit(log_odds(cells)))


def log_odds_of(fit, cells):
    found = fit.scorecard.log_posteriors(rows_of(cells, np.zeros(cells.shape[1])))
    return found[:, 1] - found[:, 0]


def columns_of(fit):
    return [term.grid.columns for term in fit.scorecard.terms]


def step(x):
    return 2.0 * (x[0] >= 10) - 1


def crossed(x):
    return 3.0 * ((x[0] >= 8) ^ (x[1] >= 8)) - 1.5 + (x[2] - 8) / 8


def test_the_regression_is_ridge_logistic_regression():
    draw = np.random.default_rng(0)
    cells = draw.integers(5, size=(2, 600))
    rows = rows_of(cells, (draw.gumbel(size=(600, 3)) + np.eye(5, 3)[cells[0]]).argmax(axis=1), 3)
    regression = Regression(rows, 3)
    grids = [Grid((at,), (np.append(np.arange(5), NOTHING),)) for at in range(2)]
    tables = [
        replace(Table.empty(grid, cells, rows.amounts, 2), variances=np.full(5, 0.1))
        for grid in grids
    ]
    state = regression.fitted(regression.start(tables), tolerance=1e-9)
    ours = softmax(regression.sums(state) @ regression.contrasts.T + regression.log_priors, axis=1)
    one_hot = np.hstack([np.eye(5)[each] for each in cells])
    theirs = LogisticRegression(C=0.1, tol=1e-8).fit(one_hot, rows.actual).predict_proba(one_hot)
    assert ours == pytest.approx(theirs, abs=2e-3)


def test_a_step_is_found_and_noise_is_left_out():
    fit = fit_cells(ranges(9), drawn(step, 9))
    [term] = fit.scorecard.terms
    assert fit.left_out == tuple(f"x{at}" for at in range(1, 9))
    assert term.grid.maps[0][9] != term.grid.maps[0][10]
    assert term.grid.shape[0] < SIZE
    cells = np.tile(np.arange(SIZE), (9, 1))
    assert log_odds_of(fit, cells) == pytest.approx(step(cells), abs=0.4)


@pytest.mark.slow
def test_a_pair_is_added_unless_none_is_allowed():
    rows = drawn(crossed, 5)
    paired, plain = fit_cells(ranges(5), rows), fit_cells(ranges(5), rows, max_pairs=0)
    assert [each for each in columns_of(paired) if len(each) > 1] == [(0, 1)]
    assert columns_of(plain) == [(2,)]
    assert paired.held_out_loss < plain.held_out_loss - 0.1


def test_a_triple_is_found_where_no_pair_tells():
    columns = [CellColumn(name, 2, is_ordered=False) for name in "abcd"]
    cells = np.random.default_rng(0).integers(2, size=(4, 600))
    fit = fit_cells(columns, rows_of(cells, cells[:3].sum(axis=0) % 2))
    assert columns_of(fit) == [(0, 1, 2)]
    assert fit.held_out_loss < 0.02


@pytest.mark.slow
def test_max_pairs_is_a_limit():
    rows = drawn(lambda x: crossed(x) + crossed(x[3:]), 6)
    for allowed in (1, 2):
        found = columns_of(fit_cells(ranges(6), rows, max_pairs=allowed))
        assert sum(len(each) > 1 for each in found) == allowed


def test_scores_are_centred_so_that_an_unseen_value_is_an_average_one():
    rows = drawn(crossed, 3)
    card = fit_cells(ranges(3), rows).scorecard
    assert len(card.terms) > 1
    for term in card.terms:
        assert term.of(rows.cells).mean(axis=0) == pytest.approx([0, 0], abs=1e-9)
        assert not term.of(np.full((3, 1), NOTHING)).any()


@pytest.mark.parametrize(
    ("missing", "effect", "has_cell"),
    [("auto", 2, True), ("auto", 0, False), ("always", 0, True), ("never", 2, False)],
)
def test_null_is_evidence_as_the_rows_or_the_user_say(missing, effect, has_cell):
    rows = drawn(lambda x: np.where(x[0] == SIZE, effect, (x[0] - 7.5) / 5), 1, nulls=True)
    fit = fit_cells(ranges(1, missing=missing), rows)
    [term] = fit.scorecard.terms
    assert (term.grid.maps[0][-1] != NOTHING) == has_cell
    expected = effect if has_cell else 0
    assert log_odds_of(fit, np.array([[SIZE]])) == pytest.approx(expected, abs=0.45)


def test_a_column_may_tell_only_by_being_null():
    fit = fit_cells(ranges(1), drawn(lambda x: 2.0 * (x[0] == SIZE), 1, nulls=True))
    assert fit.scorecard.terms[0].grid.maps[0].tolist() == [0] * SIZE + [1]


def test_the_users_cuts_are_never_joined():
    fit = fit_cells(ranges(3, keeps_cuts=True), drawn(crossed, 3))
    maps = [term.grid.maps[0] for term in fit.scorecard.terms if 0 in term.grid.columns]
    assert [each[:-1].tolist() for each in maps] == [list(range(SIZE))] * 2


@pytest.mark.parametrize("keeps_cuts", [False, True])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotone_column_holds_its_direction_for_every_row(direction, keeps_cuts):
    rows = drawn(lambda x: crossed(x) + direction * (x[0] / 5 - 1.5) + np.sin(x[0]), 3)
    # One range has no rows, and must keep the direction too.
    rows = rows.only(np.flatnonzero(rows.cells[0] != 13))
    fit = fit_cells(ranges(3, monotone=direction, keeps_cuts=keeps_cuts), rows)
    every = np.indices((SIZE,) * 3).reshape(3, -1)
    rises = direction * np.diff(log_odds_of(fit, every).reshape(SIZE, -1), axis=0)
    assert rises.min() >= -1e-12
    assert rises.sum(axis=0).min() > 1


@pytest.mark.slow
def test_a_row_of_weight_n_is_n_rows():
    rows = drawn(crossed, 3, count=900)
    times = np.random.default_rng(1).integers(4, size=900)
    weighted = fit_cells(ranges(3), replace(rows, amounts=times))
    repeated = fit_cells(ranges(3), rows.only(np.arange(900).repeat(times)))
    assert weighted.held_out_loss == pytest.approx(repeated.held_out_loss, abs=0.003)
    assert log_odds_of(weighted, rows.cells) == pytest.approx(
        log_odds_of(repeated, rows.cells), abs=0.1
    )


@pytest.mark.slow
def test_the_held_out_loss_is_that_of_new_rows():
    fit = fit_cells(ranges(8), drawn(crossed, 8))
    fresh = drawn(crossed, 8, count=30_000, seed=1)
    assert fit.held_out_loss == pytest.approx(fit.scorecard.total_loss(fresh) / 30_000, abs=0.025)


@pytest.mark.slow
def test_choosing_among_many_noise_columns_does_not_flatter_the_loss():
    fit = fit_cells(ranges(200), drawn(lambda x: 0, 200, count=100))
    assert fit.held_out_loss > np.log(2) - 0.02
    assert len(fit.left_out) >= 198


def test_one_fold_is_enough_when_the_budget_is_spent(monkeypatch):
    rows = drawn(step, 3)
    whole = fit_cells(ranges(3), rows)
    monkeypatch.setattr("sqlnb.tuning.cells.fit._BUDGET", 1)
    short = fit_cells(ranges(3), rows)
    assert short.scorecard.terms[0].amounts.sum() == 3000
    assert short.held_out_loss == pytest.approx(whole.held_out_loss, abs=0.005)


def test_a_dense_term_gets_its_true_weight_but_never_a_negative_one():
    draw = np.random.default_rng(0)
    dense = draw.normal(size=(2, 4000, 3)) * 3
    actual = (0.5 * dense[0] - 0.05 * dense[1] + draw.gumbel(size=(4000, 3))).argmax(axis=1)
    rows = replace(rows_of(np.zeros((0, 4000), int), actual, 3), dense=dense)
    helpful, harmful = fit_cells([], rows).scorecard.dense_weights
    assert (helpful, harmful) == (pytest.approx(0.5, abs=0.04), 0)


def test_many_rare_categories_tell_many_classes_apart():
    draw = np.random.default_rng(0)
    cells = draw.integers(400, size=(2, 8000))
    actual = np.where(draw.random(8000) < 0.9, cells[0] % 40, draw.integers(40, size=8000))
    rows = rows_of(cells, actual, 40)
    columns = [CellColumn(name, 400, is_ordered=False) for name in ("shop", "noise")]
    fit = fit_cells(columns, rows.only(np.arange(4000)))
    best = -0.9025 * np.log(0.9025) - 0.0975 * np.log(0.0025)
    assert fit.left_out == ("noise",)
    assert fit.scorecard.total_loss(rows.only(np.arange(4000, 8000))) / 4000 < best + 0.15


def test_columns_with_one_value_or_none_leave_the_priors():
    columns = [CellColumn("same", 1, is_ordered=True), CellColumn("blank", 0, is_ordered=False)]
    fit = fit_cells(columns, rows_of(np.zeros((2, 100), int), np.arange(100) < 20, 3))
    assert fit.left_out == ("same", "blank")
    assert softmax(fit.scorecard.intercepts) == pytest.approx([0.8, 0.2, 0], abs=0.01)


def test_the_same_rows_give_the_same_model():
    rows = drawn(crossed, 3, count=600)
    first, second = (log_odds_of(fit_cells(ranges(3), rows), rows.cells) for _ in range(2))
    assert first.tolist() == second.tolist()


def test_what_cannot_be_fitted_is_refused():
    rows = drawn(step, 1, count=100)
    with pytest.raises(ValueError, match="two folds"):
        fit_cells(ranges(1), replace(rows, folds=np.zeros(100, int)))
    with pytest.raises(ValueError, match="exactly two classes"):
        fit_cells(ranges(1, monotone=1), rows_of(rows.cells, rows.actual, 3))
