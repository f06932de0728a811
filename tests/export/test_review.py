"""What a reviewer of the exported SQL relies on: it is short, and the model in it is data."""

import math
import re

import pytest
import sqlglot
from sqlglot import exp

import sqlnb
from tests.support import EXAMPLES


def lines_of(text):
    lines = text.splitlines()
    assert max(map(len, lines)) <= 160
    return lines


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "snowflake", "bigquery"])
def test_scoring_the_cars_takes_100_lines(examples, dialect):
    model = sqlnb.train(examples, "cars_train", target="class")
    assert len(lines_of(model.predict_sql("cars_test", dialect=dialect))) <= 100


@pytest.mark.filterwarnings("ignore:In this database the script replaces")
@pytest.mark.parametrize("is_stored", [False, True])
def test_training_on_the_cars_takes_140_lines(examples, is_stored):
    if is_stored:
        sqlnb.train(examples, "cars_train", target="class")
    script = sqlnb.train_sql(examples, "cars_train", target="class", dialect="duckdb")
    assert len(lines_of(script)) <= 140
    assert "SUM(LN(model.p))" in script


def test_a_value_stands_on_one_line_beside_its_terms(con):
    rows = "FROM (VALUES ('red', 'a'), ('red', 'a'), ('blue', 'a'), ('blue', 'b')) t(colour, y)"
    text = sqlnb.train(con, con.sql(rows), target="y").predict_sql("t", dialect="postgres")
    [line] = [line for line in text.splitlines() if "'red'" in line]
    terms = [float(each) for each in re.findall(r"-\d\.\d+", line)]
    assert terms == pytest.approx([math.log(3 / 5), math.log(1 / 3)], abs=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["categorical", "binned"])
@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "snowflake", "bigquery", "spark"])
def test_the_steps_below_the_model_do_not_grow_with_its_values(con, dialect, kind):
    def parts(values):
        rows = f"SELECT i % {values} AS x, i % {values} % 2 = 0 AS y FROM range(4000) t(i)"
        model = sqlnb.train(con, con.sql(rows), target="y", kinds={"x": kind})
        text = model.predict_sql("t", dialect=dialect, reasons=1)
        rows = [line for line in text.splitlines() if re.search(r", -\d+\.\d{10}", line)]
        return len(rows), len(text.splitlines()) - len(rows)

    (few, steps), (many, more_steps) = parts(4), parts(16)
    assert many > few
    assert more_steps == steps


def test_bigquery_reads_its_table_a_few_times_for_the_reasons_of_a_text(examples):
    """BigQuery works a step out again at each use, so the uses multiply."""
    model = sqlnb.train(examples, "tickets_train", target="topic", features=["message"])
    query = sqlglot.parse_one(model.predict_sql("fresh", dialect="bigquery", reasons=2), "bigquery")
    reads = {"fresh": 1}
    for step in query.ctes:
        reads[step.alias] = sum(reads.get(table.name, 0) for table in step.this.find_all(exp.Table))
    query.set("with_", None)
    assert sum(reads.get(table.name, 0) for table in query.find_all(exp.Table)) <= 6


def test_a_function_from_the_terminal(cars, con):
    con.execute(cars.ok("export function --name rate --dialect duckdb").stdout)
    call = "rate(buying, maint, doors, persons, lug_boot, safety)"
    found = con.sql(f"SELECT ({call}).prediction FROM '{EXAMPLES}/cars_test.csv'").fetchall()
    assert found == [(row["prediction"],) for row in cars.csv("predict --table cars_test")]
    refused = cars.run("export function --name rate --dialect mysql")
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "Use `export predict` in a view" in refused.stderr


def test_dbt_on_databricks_maps_columns_whose_names_delta_refuses(con, tmp_path):
    rows = "SELECT i % 3 AS x, ['at risk', 'safe'][i % 2 + 1] AS y FROM range(30) t(i)"
    model = sqlnb.train(con, con.sql(rows), target="y")
    for probabilities in (True, False):
        model.export_dbt(tmp_path, dialect="databricks", score_ref="t", probabilities=probabilities)
        text = (tmp_path / "model_predictions.sql").read_text()
        assert ("delta.columnMapping.mode" in text) == probabilities
