"""What a release has given, every later one keeps: its names, and the models that it stored."""

import gzip

import duckdb
import numpy as np
import pytest

import sqlnb
from sqlnb.kinds import KINDS
from sqlnb.store import FORMAT_VERSION
from tests import reference
from tests.released import models, names
from tests.support import PLANS, posteriors


def test_no_public_name_is_lost_or_added_unawares():
    current, kept = names.current(), names.kept()
    assert sorted(kept - current) == [], "a released name must keep working"
    assert sorted(current - kept) == [], "to keep these for good, run `make generated`"


def opened(name, folder):
    packed, path = models.FOLDER / f"{name}.duckdb.gz", folder / "stored.duckdb"
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    return duckdb.connect(path)


@pytest.fixture
def stored(request, tmp_path):
    with opened(f"format_{request.param}", tmp_path) as con:
        assert {row["format_version"] for row in sqlnb.models(con)} == {request.param}
        yield con


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "name"),
    [
        (version, name)
        for version in range(1, FORMAT_VERSION + 1)
        for name in [*models.PLAIN, *models.OTHERS, *(models.NEWER if version > 1 else ())]
    ],
    indirect=["stored"],
)
def test_a_stored_model_opens_whole(stored, name):
    [(expected,)] = stored.execute("SELECT p FROM answers WHERE name = ?", [name]).fetchall()
    model = sqlnb.open_model(stored, name)
    for plan in PLANS:
        np.testing.assert_allclose(posteriors(model, "new", plan=plan), expected, atol=1e-9, rtol=0)
    exported = stored.sql(model.predict_sql("new", dialect="duckdb", keep=[])).fetchall()
    np.testing.assert_allclose([row[1] for row in exported], np.max(expected, axis=1), atol=1e-9)

    # Its history and its counts are there too, so it can go on learning.
    changes = [(row["action"], row["rows"]) for row in model.show().changes]
    assert changes == [("train", 300), ("update", 20), ("forget", 20)]
    version = model.version
    [(traces,)] = stored.execute(
        "SELECT settings -> 'traces' FROM nb.models WHERE name = ?", [name]
    ).fetchall()
    if traces is None:
        assert model.update("new", batch="first").version == version
    else:
        # From format 2, forgetting a whole batch frees its id.
        assert model.update("new", batch="first").version != version
        model.forget("new")
    assert not np.allclose(posteriors(model.update("new"), "new"), expected, atol=1e-6, rtol=0)
    np.testing.assert_allclose(posteriors(model.forget("new"), "new"), expected, atol=1e-9, rtol=0)


def test_stored_versions_open_and_can_be_rolled_back_to(tmp_path):
    with opened("versions", tmp_path) as con:
        learned, new = con.table("learned").df(), con.table("new").df()

        def check(model, rows):
            expected = reference.posteriors(learned[:rows], new, "label", {"colour": "categorical"})
            np.testing.assert_allclose(posteriors(model, "new"), expected, atol=1e-9, rtol=0)

        model = sqlnb.open_model(con, "kept")
        for version, rows in zip(model.history(), (300, 200, 100), strict=True):
            check(sqlnb.open_model(con, f"kept@{version['model_version']}"), rows)
        check(model.rollback(), 200)


def test_the_newest_file_has_a_model_of_every_kind(tmp_path):
    with opened(f"format_{FORMAT_VERSION}", tmp_path) as con:
        kinds = con.sql("SELECT DISTINCT UNNEST(settings ->> '$.features[*].kind') FROM nb.models")
        assert {kind for (kind,) in kinds.fetchall()} == set(KINDS)


@pytest.mark.parametrize(
    ("options", "batch", "version"),
    [
        ({"features": "colour,size", "calibrate": True}, None, 1),
        ({"features": "colour,floor", "structure": "tree"}, None, 1),
        ({"features": "colour"}, "first", 2),
        ({"features": "note"}, None, 2),
        ({"features": "colour", "missing": "category"}, None, 2),
        ({"features": "size", "kinds": {"size": "ranged"}}, None, 2),
        ({"features": "size", "kinds": {"size": "gaussian"}, "auto": True}, None, 2),
    ],
)
def test_only_a_model_that_the_first_release_could_read_has_format_1(con, options, batch, version):
    rows = models.made_up(150, 1)
    sqlnb.train(con, rows, target="label", **options).update(rows, batch=batch)
    assert sqlnb.models(con)[0]["format_version"] == version
