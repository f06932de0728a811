"""Earlier versions: keeping them, reading them, going back to them, and removing them."""

import gzip

import duckdb
import numpy as np
import pytest

import sqlnb
from sqlnb import Query, SqlnbError
from sqlnb.errors import UsageError
from tests import textbook
from tests.released.models import FOLDER
from tests.support import posteriors, snapshot


@pytest.fixture
def shop(con):
    con.execute(
        """CREATE TABLE t AS SELECT i AS id, 'v' || i % 3 AS x, i / 7 AS size, i % 5 < 2 AS y
           FROM range(30) t(i)"""
    )
    return con


def train(con, features="x", **options):
    return textbook.train(con, "t", target="y", features=features, **{"name": "model"} | options)


def kept(model):
    return [row["model_version"] for row in model.history() if row["status"] != "logged"]


def tables(con):
    return {path[-1] for path in snapshot(con) if path[1] == "nb"}


def test_the_previous_version_gives_its_own_answers(shop):
    model = train(shop, "x,size", kinds={"size": "gaussian"})
    first, answers = model.version, posteriors(model, "t")
    columns = shop.sql("FROM nb.models").columns
    train(shop, alpha=9)
    old = sqlnb.open_model(shop, f"model@{first}")
    np.testing.assert_array_equal(posteriors(old, "t"), answers)
    assert old.predict("t", keep=[], with_version=True).fetchall()[0][-1] == first
    assert sqlnb.open_model(shop, f"@{first}").version == first
    assert [(row["status"], row["action"], row["rows"]) for row in model.history()] == [
        ("current", "train", 30),
        ("replaced", "train", 30),
    ]
    assert [row["model_version"] for row in sqlnb.models(shop)] == [model.version]
    assert shop.sql("FROM nb.models").columns == columns
    assert shop.sql("SELECT format_version FROM nb.models").fetchall() == [(3,)]
    compared = sqlnb.compare(shop, ["model", old], "t").models
    assert compared[1]["log_loss"] == pytest.approx(old.evaluate("t").log_loss)
    assert sqlnb.copy(old, name="spare").version == first


def test_the_number_to_keep_lasts_until_it_is_given_again(shop):
    model = train(shop, keep_versions=3)
    versions = [model.version, train(shop).version]
    versions += [model.update("t", batch=n).version for n in range(2)]
    versions.append(sqlnb.copy(train(shop, name="new"), name="model", replace=True).version)
    assert kept(model) == versions[:0:-1]
    sqlnb.drop(shop, "new")
    assert kept(train(shop, keep_versions=1))[1:] == versions[-1:]
    assert len(kept(train(shop, keep_versions=0))) == 1
    assert tables(shop) == {"models", "model_priors", "model_likelihoods"}
    with pytest.raises(UsageError, match="--keep-versions must be a whole number"):
        train(shop, keep_versions=-1)


def test_rollback_goes_further_back_each_time_and_views_survive(shop):
    model = train(shop, keep_versions=2)
    shop.execute("CREATE VIEW total AS SELECT SUM(n) FROM nb.model_priors")
    a, b, c = model.version, model.update("t").version, model.update("t", batch=1).version
    for version, total in ((b, 60), (a, 30)):
        assert (model.rollback().version, shop.sql("FROM total").fetchall()) == (
            version,
            [(total,)],
        )
    with pytest.raises(SqlnbError, match=f"no earlier version.*name it: '{b}', '{c}'"):
        model.rollback()
    assert model.rollback(c).rollback(c).version == c
    assert shop.sql("FROM total").fetchall() == [(90,)]
    assert model.rollback().update("t").version not in (a, b, c)
    assert kept(model)[1:] == [a, c]


@pytest.mark.parametrize("index", ["", "CREATE INDEX by_word ON nb.model_words (word)"])
def test_a_table_is_kept_whole_and_its_views_follow_the_name(tmp_path, index):
    with duckdb.connect(tmp_path / "words.duckdb") as con:
        con.execute("CREATE TABLE t AS SELECT 'any w' || i AS x, i % 2 AS y FROM range(30000) t(i)")
        model = train(con, kinds={"x": "multinomial"})
        first = model.version
        con.execute(f"CREATE VIEW total AS SELECT SUM(n) FROM nb.model_words; {index}")
        model.update(Query("FROM t LIMIT 500"))
    with duckdb.connect(tmp_path / "words.duckdb") as con:
        assert con.sql("FROM total").fetchall() == [(61_000,)]
        assert sqlnb.open_model(con).rollback().version == first
        assert con.sql("FROM total").fetchall() == [(60_000,)]


def test_a_batch_that_was_rolled_back_can_be_applied_again(shop):
    model = train(shop).update("t", batch=1).rollback().update("t", batch=1)
    assert model.history()[0]["rows"] == 60


def test_a_damaged_model_can_be_rolled_back_but_not_to_a_damaged_version(shop):
    first = train(shop).version
    model = train(shop)
    [(prefix,)] = shop.sql("SELECT table_prefix FROM nb.model_old_versions").fetchall()
    shop.execute(f"UPDATE nb.{prefix}_priors SET p = -p")
    before = snapshot(shop)
    with pytest.raises(SqlnbError, match="is damaged"):
        model.rollback()
    assert snapshot(shop) == before
    shop.execute(f"UPDATE nb.{prefix}_priors SET p = -p; DROP TABLE nb.model_priors")
    assert kept(model.rollback()) == [first]
    assert model.evaluate("t").rows == 30


def test_an_old_version_is_never_changed(shop):
    name = f"model@{train(shop).version}"
    train(shop)
    old, before = sqlnb.open_model(shop, name), snapshot(shop)
    [(prefix,)] = shop.sql("SELECT table_prefix FROM nb.model_old_versions").fetchall()
    for change in (old.update, old.forget, lambda _: train(shop, name=name)):
        with pytest.raises(UsageError, match="a version can't be changed"):
            change("t")
    with pytest.raises(UsageError, match="a version can't be changed"):
        sqlnb.drop(shop, name)
    for table in (f"nb.{prefix}_priors", "nb.model_old_versions"):
        with pytest.raises(SqlnbError, match="models' tables"):
            old.predict("t", into=table, replace=True)
    with pytest.raises(SqlnbError, match=f"no version 'latest'. It has .*{old.version}"):
        sqlnb.open_model(shop, "model@latest")
    with pytest.raises(SqlnbError, match=f"no version '1'. It has .*{old.version}"):
        sqlnb.open_model(shop).rollback(1)
    assert snapshot(shop) == before


def test_a_models_own_name_may_hold_an_at_sign(shop):
    plain, odd = train(shop, name="churn"), train(shop, name="churn@eu")
    first = odd.version
    assert odd.update("t").version != first != plain.version
    assert sqlnb.open_model(shop, f"churn@eu@{first}").version == first
    sqlnb.drop(shop, "churn@eu")
    assert [row["name"] for row in sqlnb.models(shop)] == ["churn"]


def test_forget_leaves_no_version_that_counts_the_rows(shop, caplog):
    shop.execute("INSERT INTO t VALUES (99, 'secret', 0, TRUE)")
    model = train(shop, keep_versions=5)
    train(shop), train(shop)
    with caplog.at_level("INFO", "sqlnb"):
        model.forget(Query("FROM t WHERE id = 99"))
    assert "Removed 2 earlier versions" in caplog.text
    assert len(kept(model)) == 1
    assert "secret" not in str([rows for path, rows in snapshot(shop).items() if path[1] == "nb"])


def test_a_released_model_gains_versions(tmp_path):
    path = tmp_path / "released.duckdb"
    path.write_bytes(gzip.decompress((FOLDER / "format_1.duckdb.gz").read_bytes()))
    with duckdb.connect(path) as con:
        model = sqlnb.open_model(con, sqlnb.models(con)[0]["name"])
        # The version that is restored is written in today's format.
        rest = "SELECT * EXCLUDE (format_version, settings) FROM nb.models ORDER BY name"
        rows, answers = con.sql(rest).fetchall(), posteriors(model, "new")
        model.update("new").rollback()
        np.testing.assert_array_equal(posteriors(model, "new"), answers)
        assert con.sql(rest).fetchall() == rows


@pytest.mark.slow
def test_each_change_prints_what_it_did_as_json(cars):
    def said(command, *keys):
        found = cars.json(command)
        assert found["action"] == command.split()[0]
        return [found[key] for key in keys]

    [first] = [row["model_version"] for row in cars.json("history")]
    update = "update --table cars_test --batch 1"
    [second, *rest] = said(update, "model_version", "changed", "model", "rows", "warnings")
    assert rest == [True, "model", 800, []]
    assert said(update, "model_version", "changed") == [second, False]
    assert said("rollback", "model_version", "rows") == [first, 600]
    assert [(row["model_version"], row["status"]) for row in cars.json("history")] == [
        (first, "current"),
        (second, "rolled back"),
        (first, "logged"),
    ]
    assert said(f"copy --model model@{second} --as b", "model", "model_version") == ["b", second]
    assert said("merge model b --model c", "model", "rows") == ["c", 1400]
    assert said("forget --model c --table cars_test", "rows") == [1200]
    scoring = "predict --model b --table cars_test --into scored"
    assert said(scoring, "model_version", "rows") == [second, 200]
    [notes] = said("drop model", "notes")
    assert notes == ["Dropped the model 'model'.", "Removed its 1 earlier version too."]
    odd = "SELECT * REPLACE ('fair' AS class) FROM cars_test"
    [[warning]] = said(f'update --model b --query "{odd}"', "warnings")
    assert "'fair' is a new class" in warning
    assert said("train --plain --table cars_train --target class", "name", "warnings") == [
        "model",
        [],
    ]
    assert cars.ok("update --table cars_test").stdout == ""
