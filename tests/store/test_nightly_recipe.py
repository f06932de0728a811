"""The manual's nightly job, run by a shell on PostgreSQL."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import sqlnb
from tests.engines import servers
from tests.support import EXAMPLES, ROOT

pytestmark = pytest.mark.engines("postgres")


def test_it_promotes_a_better_model_scores_each_row_once_and_rolls_back(tmp_path):
    import psycopg

    page = (ROOT / "docs/recipes.md").read_text("utf-8")
    setup, job, undoing = re.findall(r"^```bash\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    subprocess.run([sys.executable, EXAMPLES / "recipes.py"], cwd=tmp_path, check=True)
    with servers.postgres() as url, psycopg.connect(url, autocommit=True) as pg:

        def run(script):
            command = f'sqlnb() {{ {shlex.quote(sys.executable)} -m sqlnb "$@"; }}\n'
            command += re.sub("export SQLNB_DB=.*", "", script)
            settings = {"cwd": tmp_path, "env": os.environ | {"SQLNB_DB": url}, "text": True}
            done = subprocess.run(["bash", "-ec", command], capture_output=True, **settings)
            assert done.returncode == 0, done.stderr
            return done.stdout

        run(setup)
        champion = sqlnb.open_model(pg, "champion")
        first = champion.version
        run(job)
        promoted = json.loads((tmp_path / "changes.log").read_text())["model_version"]
        assert champion.version == promoted != first

        # The next challenger learns the same rows, so it is no better.
        pg.execute("INSERT INTO loans VALUES ('new', '2025-01-01', 30000, 0.5, 1, 'rent', 'bad')")
        assert "The champion stays." in run(job)
        scores = "SELECT model_version, COUNT(*), COUNT(DISTINCT loan_id) FROM scores GROUP BY 1"
        assert pg.execute(scores).fetchall() == [(promoted, 4001, 4001)]

        assert promoted in run(undoing)
        assert champion.version == first
