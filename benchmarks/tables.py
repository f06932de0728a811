"""The tables that the benchmarks run on."""

import contextlib
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

import sqlnb

ROOT = Path(__file__).parent.parent
PUBLIC = ROOT.parent / "shared" / "data"
CATEGORIES = [f"c{number}" for number in range(12)]
NUMBERS = [f"x{number}" for number in range(4)]
Connection = duckdb.DuckDBPyConnection


@dataclass
class Case:
    """A table or file, and the columns that a model learns from."""

    name: str
    source: str | Path
    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    text: str = ""

    @property
    def features(self) -> list[str]:
        return [*self.categories, *self.numbers, *filter(None, [self.text])]

    @property
    def rows(self) -> str:
        return f"'{self.source}'" if isinstance(self.source, Path) else self.source


@contextlib.contextmanager
def workload(events: int, documents: int) -> Iterator[tuple[Connection, Path]]:
    """A database file with `events` and `documents`, and its folder, which is removed after."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", sqlnb.SqlnbWarning)
        with duckdb.connect(Path(folder) / "workload.duckdb") as con:
            con.execute(f"SET VARIABLE event_rows = {events}")
            con.execute(f"SET VARIABLE document_rows = {documents}")
            con.execute((ROOT / "benchmarks" / "workload.sql").read_text())
            con.execute("SET enable_progress_bar = false; CHECKPOINT")
            yield con, Path(folder)


def make_categories(con: Connection, name: str, rows: int, columns: int, classes: int) -> list[str]:
    """Like the text columns of `events`, in another shape."""
    names = [f"c{number}" for number in range(columns)]
    cells = ", ".join(f"level(r, k, {n}, {2 + n * 7 % 19}) AS {c}" for n, c in enumerate(names))
    _make(con, name, cells, rows, classes)
    return names


def make_skewed(con: Connection, name: str, rows: int, columns: int, classes: int) -> list[str]:
    """The exponentials of numbers like those of `events`."""
    names = [f"s{number}" for number in range(columns)]
    cells = ", ".join(f"exp(amount(r, k, {n})) AS {c}" for n, c in enumerate(names))
    _make(con, name, cells, rows, classes)
    return names


def make_documents(
    con: Connection, name: str, rows: int, vocabulary: int, classes: int, words: int = 40
) -> None:
    _make(con, name, f"document(r, k, {vocabulary}, {words}) AS body", rows, classes)


def _make(con: Connection, name: str, cells: str, rows: int, classes: int) -> None:
    con.execute(
        f"""CREATE OR REPLACE TABLE {name} AS SELECT {cells}, 'class' || k AS label
            FROM (SELECT r, CAST(hash(r) % {classes} AS INTEGER) AS k FROM range({rows}) AS t(r));
            CHECKPOINT"""
    )


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))
