"""Published figures, on the public data."""

import math
import tomllib

import numpy as np
import pandas as pd
import pytest

import sqlnb
from tests import reference
from tests.support import PLANS, ROOT, posteriors, public, shared

CAR_COLUMNS = "buying,maint,doors,persons,lug_boot,safety,class"


def textbook(con, name, plan, **options):
    model = sqlnb.train(con, public(f"textbook/{name}.csv"), **options)
    return posteriors(model, public(f"textbook/{name}_test.csv"), plan=plan)


@pytest.fixture
def public_cars(terminal):
    for table, file in (("cars_train", "car1.data.csv"), ("cars_test", "car1.test.csv")):
        terminal.ok("load", public(file), "--table", table, "--columns", CAR_COLUMNS)
    return terminal


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize(("options", "right"), [("", 612), ("--alpha 0.01", 617)])
def test_cars(public_cars, plan, options, right):
    public_cars.ok(f"train --table cars_train --target class {options}")
    rows = public_cars.csv("predict --table cars_test --plan", plan)
    assert len(rows) == 728
    assert sum(row["prediction"] == row["class"] for row in rows) == right


def test_cars_in_contiguous_folds(public_cars):
    result = public_cars.json(
        "cv --table cars_train --target class --alpha 0.01 --folds 4 --split contiguous"
    )
    assert [fold["accuracy"] for fold in result["folds"]] == [0.832, 0.824, 0.876, 0.844]
    assert (result["best_fold"], result["best_accuracy"]) == (3, 0.876)


@pytest.mark.parametrize("plan", PLANS)
class TestTextbooks:
    def test_mitchell(self, con, plan):
        found = textbook(con, "play_tennis", plan, target="PlayTennis", exclude="Day", alpha=0)
        assert found[0, 0] == pytest.approx(0.795417, abs=1e-6)

    def test_madlib_categorical(self, con, plan):
        found = textbook(con, "madlib_categorical", plan, target="class", exclude="id")
        assert found[:, 0] == pytest.approx([0.4, 0.75])

    def test_madlib_mixed(self, con, plan):
        kinds = {"height": "gaussian", "weight": "gaussian", "shoe": "categorical"}
        options = {"kinds": kinds, "variance": "sample", "var_smoothing": 0}
        found = textbook(con, "madlib_mixed", plan, target="sex", **options)
        assert found[:, 0] == pytest.approx([0.993556745948775, 5.74057538627122e-05], rel=1e-9)

    def test_wikipedia(self, con, plan):
        kinds = dict.fromkeys(["height", "weight", "foot_size"], "gaussian")
        [[female, male]] = textbook(
            con, "wikipedia_person", plan, target="person", kinds=kinds, variance="sample"
        )
        assert math.log(male / female) == pytest.approx(math.log(6.1971e-9 / 5.3779e-4), abs=1e-4)

    @pytest.mark.parametrize(
        ("kind", "yes"), [("multinomial", 0.6897586), ("bernoulli", 0.1910668)]
    )
    def test_information_retrieval(self, con, plan, kind, yes):
        found = textbook(
            con, "iir_china", plan, target="china", exclude="doc", kinds={"text": kind}
        )
        assert found[0, 1] == pytest.approx(yes, abs=1e-7)

    def test_titanic_counts(self, con, plan):
        counts = public("textbook/titanic_counts.csv")
        model = sqlnb.train(con, counts, target="Survived", row_weight="Freq", alpha=0)
        boy = pd.DataFrame({"Class": ["1st"], "Sex": ["Male"], "Age": ["Child"]})
        assert posteriors(model, boy, plan=plan)[0, 1] == pytest.approx(0.6830655, abs=1e-7)

    @pytest.mark.parametrize(
        ("file", "reading", "options", "answers"),
        [
            ("house-votes-84.data", {"na": "?"}, {"target": "column1"}, "e1071-votes-laplace1"),
            (
                "textbook/iris_r.csv",
                {},
                {"target": "Species", "variance": "sample", "var_smoothing": 0},
                "e1071-iris",
            ),
        ],
    )
    def test_e1071(self, con, plan, file, reading, options, answers):
        model = sqlnb.train(con, public(file), **reading, **options)
        expected = pd.read_csv(public(f"expected/{answers}.csv"))[model.classes]
        np.testing.assert_allclose(
            posteriors(model, public(file), plan=plan, **reading), expected, atol=1e-9, rtol=0
        )


def check_text(con, train, test, kind, right, plans, ngrams=1, **settings):
    model = sqlnb.train(con, train, target="label", kinds={"text": kind}, ngrams=ngrams, **settings)
    expected = reference.posteriors(
        train, test, "label", {"text": kind}, ngram_range=(1, ngrams), **settings
    )
    for plan in plans:
        np.testing.assert_allclose(posteriors(model, test, plan=plan), expected, atol=1e-9, rtol=0)
    assert (model.predict(test).df()["prediction"] == test["label"]).sum() == right


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "prior", "right"),
    [
        ("multinomial", "empirical", 1567),
        ("bernoulli", "empirical", 1558),
        ("complement", "uniform", 1550),
    ],
)
def test_sms(con, kind, prior, right):
    rows = pd.read_csv(public("SMSSpamCollection"), sep="\t", quoting=3, names=["label", "text"])
    tested = rows.index % 7 < 2
    train, test = rows[~tested], rows[tested].reset_index(drop=True)
    check_text(con, train, test, kind, right, PLANS, prior=prior)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alpha", "ngrams", "right"), [(1, 1, 2451), (0.1, 1, 2656), (0.1, 2, 2661)]
)
def test_banking77(con, alpha, ngrams, right):
    train, test = (
        pd.read_csv(public(f"banking77-{part}.csv")).rename(columns={"category": "label"})
        for part in ("train", "test")
    )
    check_text(
        con,
        train,
        test,
        "multinomial",
        right,
        PLANS if alpha == 1 else ["auto"],
        ngrams,
        alpha=alpha,
    )


def hard_cases():
    path = ROOT.parent / "shared" / "cases.toml"
    cases = tomllib.loads(path.read_text())["case"] if path.exists() else [{"name": "absent"}]
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.slow
@pytest.mark.parametrize("case", hard_cases())
def test_hard_case_from_the_command_line(terminal, tmp_path, case):
    shared("cases.toml")
    for name in ("train", "score"):
        (tmp_path / f"{name}.csv").write_text(case[name])
    kinds = [f"--kind={column}={kind}" for column, kind in case["kinds"].items()]
    terminal.ok("train --file train.csv --target label", *kinds)
    for plan in PLANS:
        rows = terminal.csv("predict --file score.csv --plan", plan)
        assert [row["prediction"] for row in rows] == [label for label, _ in case["expect"]]
        confidences = [float(row["confidence"]) for row in rows]
        assert confidences == pytest.approx([p for _, p in case["expect"]], abs=1e-6)
