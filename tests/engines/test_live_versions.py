"""A model's versions, on each engine that sqlnb runs on."""

import pytest

import sqlnb
from sqlnb.engines import engine_for


@pytest.fixture
def local(con):
    """It is copied to the engine, which is far quicker there than training."""
    con.execute("CREATE TABLE t AS SELECT i % 3 AS x, i % 2 = 0 AS y FROM range(12) t(i)")
    return sqlnb.train(con, "t", target="y", kinds={"x": "categorical"})


def tables_in(connection, schema):
    with engine_for(connection) as engine:
        return set(engine.tables_in(engine.schema_path([schema])))


def test_the_previous_version_is_kept_until_the_model_is_dropped(server, local):
    versions = []
    for _ in range(3):
        versions.append(local.update("t").version)
        sqlnb.copy(local, server, schema="kept", replace=True)
    assert [row["model_version"] for row in sqlnb.models(server, schema="kept")] == versions[2:]
    previous = sqlnb.Model(server, "kept", f"model@{versions[1]}")
    assert [row["n"] for row in previous.show(top=0).classes] == [18, 18]
    with pytest.raises(sqlnb.SqlnbError, match="has no version"):
        sqlnb.open_model(server, f"model@{versions[0]}", schema="kept")
    assert len(tables_in(server, "kept")) == 6

    sqlnb.drop(server, schema="kept")
    assert (sqlnb.models(server, schema="kept"), tables_in(server, "kept")) == ([], {"models"})
