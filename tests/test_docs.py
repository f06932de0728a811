"""The manual's examples run, its links lead somewhere, and what is generated is fresh."""

import re
import shlex
import shutil
import subprocess
import sys

import duckdb
import pytest
from sklearn.metrics import roc_auc_score

import sqlnb
from tests import interface
from tests.support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_shell(terminal, script):
    for line in script.replace("\\\n", " ").splitlines():
        words = list(shlex.shlex(line, posix=True, punctuation_chars=True))
        if words[:1] == ["sqlnb"] and not {"|", "||", ">", "<", "&&", ";"} & set(words):
            terminal.ok("", *shlex.split(line, comments=True)[1:])
        elif words:
            python = f'python() {{ {shlex.quote(sys.executable)} "$@"; }}'
            command = f'{python}; sqlnb() {{ python -m sqlnb "$@"; }}; {line}'
            subprocess.run(
                ["bash", "-o", "pipefail", "-c", command], check=True, capture_output=True
            )


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(terminal, tmp_path, page):
    shutil.copytree(EXAMPLES, tmp_path / "data")
    if page.name != "README.md":
        with duckdb.connect("sqlnb.duckdb") as con:
            for path in EXAMPLES.glob("*.csv"):
                sqlnb.load(con, path, table=path.stem)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        # A program's connection would have ended with it.
        for value in names.values():
            if isinstance(value, duckdb.DuckDBPyConnection):
                value.close()
        run_shell(terminal, code)
    if page.name == "recipes.md":
        assert_the_recipes_did_their_jobs(tmp_path)


def assert_the_recipes_did_their_jobs(folder):
    with duckdb.connect("sqlnb.duckdb") as con:

        def one(query):
            return con.sql(query).fetchall()[0]

        calls = "'calls.csv' JOIN customers USING (customer_id)"
        assert one(f"SELECT COUNT(reason_2), MAX(churn) FROM {calls}") == (100, "no")
        assert "out of fold" in (folder / "churn.html").read_text("utf-8")

        earlier = one("SELECT COUNT(*) FROM loans WHERE issued < '2024-01-01'")
        assert one("SELECT n FROM 'scorecard.csv' WHERE feature = '(base)'") == earlier
        points = con.sql("SELECT status = 'bad', -points FROM 'points.csv'").fetchall()
        gini = 2 * roc_auc_score(*zip(*points, strict=True)) - 1
        assert f"Gini: {gini:.3f}" in (folder / "loans.html").read_text("utf-8")

        right = "AVG((prediction = topic)::INT)"
        kept = one(f"SELECT COUNT(*) / 800, {right} FROM checked WHERE confidence >= 0.8")
        assert kept == pytest.approx((0.77, 0.97), abs=0.005)
        assert one(f"SELECT {right} FROM 'routed.csv' WHERE NOT needs_review")[0] >= 0.95
        # The script misfiles every fiftieth ticket.
        assert one("SELECT COUNT(*), COUNT_IF(ticket_id % 50 = 0) FROM 'suspects.csv'") == (13, 12)


def test_links_lead_to_files_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_readme_shows_real_rows_and_real_sql(cars):
    rows, lines = re.findall(r"```(?:text|sql)\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    scored = cars.ok("predict --table cars_test --keep safety,persons --reasons 1 --format table")
    assert scored.stdout.startswith(rows)
    exported = (ROOT / "sql/duckdb/cars_predict.sql").read_text("utf-8").splitlines()
    assert [line for line in lines.splitlines() if line not in exported] == ["    ..."] * 2


def test_the_reference_of_commands_is_fresh():
    assert interface.REFERENCE.read_text("utf-8") == interface.reference(), "run `make generated`"


def test_the_example_data_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "make.py", tmp_path], check=True)
    made, kept = (
        {path.name: path.read_text() for path in folder.glob("*.csv")}
        for folder in (tmp_path, EXAMPLES)
    )
    assert made == kept
