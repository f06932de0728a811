"""sqlnb beside scikit-learn, from the same table, in one run. The two sides take turns."""

import argparse
import compileall
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.compute as pc

import sqlnb
from benchmarks import chart, tables
from benchmarks.peer import Peer
from benchmarks.tables import CATEGORIES, NUMBERS, Connection, print_heading, print_row

Work = Callable[[], Any]
# A job, and how many times as fast sqlnb was in each run.
Ratios = tuple[str, list[float]]


@dataclass
class Case:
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


def cases(con: Connection, folder: Path, scale: float, every: bool) -> Iterator[Case]:
    yield Case("events", "events", CATEGORIES)
    yield Case("documents", "documents", text="body")
    if not every:
        return
    yield Case("Gaussian", "events", numbers=NUMBERS)
    yield Case("mixed", "events", CATEGORIES, NUMBERS)
    con.sql("FROM events").write_parquet(str(folder / "events.parquet"))
    yield Case("Parquet", folder / "events.parquet", CATEGORIES)
    # DuckDB compresses only what is in a file.
    con.execute("CREATE TEMPORARY TABLE in_memory AS FROM events")
    yield Case("in memory", "in_memory", CATEGORIES)
    yield Case("200 columns", "wide", tables.make_categories(con, "wide", int(1e5 * scale), 200, 4))
    yield Case("77 classes", "many", tables.make_categories(con, "many", int(2e5 * scale), 12, 77))
    if (banking := tables.PUBLIC / "banking77-train.csv").exists():
        con.read_csv(str(banking)).project("text, category AS label").create("banking")
        yield Case("banking77", "banking", text="text")


def seconds_of(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def timed(*sides: Work, repeats: int) -> list[list[float]]:
    """Each side's seconds, after one run to warm up."""
    turns = [[seconds_of(side) for side in sides] for _ in range(repeats + 1)]
    return [list(own) for own in zip(*turns[1:], strict=True)]


def compare(job: str, ours: Work, theirs: Work, scan: Work, repeats: int) -> Ratios:
    mine, others, bare = timed(ours, theirs, scan, repeats=repeats)
    ratios = [other / own for own, other in zip(mine, others, strict=True)]
    medians = [f"{statistics.median(each):.3f}" for each in (mine, others, bare)]
    print_row(
        job, *medians, f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
    )
    return job, ratios


def predicted(con: Connection, case: Case, **options: Any) -> Any:
    model = sqlnb.open_model(con, case.name)
    return model.predict(case.source, keep=[], **options).to_arrow_table()


def bare_scan(con: Connection, case: Case) -> object:
    """Every value is read, and nothing is made of it."""
    touched = ", ".join(f"bit_xor(hash({name}))" for name in case.features)
    return con.sql(f"SELECT {touched} FROM {case.rows}").fetchall()


def against_peer(con: Connection, case: Case, repeats: int) -> Iterator[Ratios]:
    peer = Peer(con, case.rows, case.categories, case.numbers, case.text)
    options: dict[str, Any] = {"target": "label", "features": case.features}
    scan = partial(bare_scan, con, case)
    train = partial(sqlnb.train, con, case.source, name=case.name, **options)
    yield compare(f"Train, {case.name}", train, peer.train, scan, repeats)
    yield compare(
        f"Predict, {case.name}", partial(predicted, con, case), peer.predict, scan, repeats
    )
    gaps = pc.subtract(predicted(con, case)["confidence"], peer.predict()["confidence"])
    if pc.max(pc.abs(gaps)).as_py() > 1e-6:
        sys.exit(f"The two sides disagree on {case.name}.")
    if case.name == "events":
        validate = partial(sqlnb.cross_validate, con, case.source, fold_column="fold", **options)
        yield compare("10-fold validation, events", validate, peer.validate, scan, repeats)


def plans(con: Connection, done: Sequence[Case], repeats: int) -> None:
    print()
    print_heading(
        "Predict", "auto (s)", "wide (s)", "long (s)", "auto / better", "--reasons 3 / plain"
    )
    for case in done:
        variants: list[dict[str, Any]] = [{}, {"plan": "wide"}, {"reasons": 3}]
        sides = [partial(predicted, con, case, **options) for options in variants]
        auto, wide, reasons = map(statistics.median, timed(*sides, repeats=repeats))
        # One run is enough to see how far behind it is.
        long = seconds_of(partial(predicted, con, case, plan="long"))
        seconds = (f"{each:.2f}" for each in (auto, wide, long))
        print_row(case.name, *seconds, f"{auto / min(wide, long):.2f}", f"{reasons / auto:.1f}")


def small_call(con: Connection, repeats: int) -> None:
    """The fixed cost of a call, on a model that is already open."""
    for name in ("cars_train", "cars_test"):
        sqlnb.load(con, tables.ROOT / "data" / f"{name}.csv", table=name)
    model = sqlnb.train(con, "cars_train", target="class", name="cars")
    [seconds] = timed(lambda: model.predict("cars_test").to_arrow_table(), repeats=repeats)
    print(f"\n`predict` on the cars: {statistics.median(seconds) * 1000:.0f} ms.")


def start_up(folder: Path, repeats: int) -> None:
    # As pip does when it installs.
    compileall.compile_dir(tables.ROOT / "sqlnb", quiet=1)
    database = folder / "cars.duckdb"
    with duckdb.connect(database) as con:
        for name in ("cars_train", "cars_test"):
            sqlnb.load(con, tables.ROOT / "data" / f"{name}.csv", table=name)
        sqlnb.train(con, "cars_train", target="class")
    commands = [
        ["-m", "sqlnb", "predict", "--table", "cars_test", "--db", str(database)],
        ["-c", "import duckdb, sqlglot, typer"],
    ]
    sides = [
        partial(subprocess.run, [sys.executable, *each], check=True, capture_output=True)
        for each in commands
    ]
    ours, bare = map(statistics.median, timed(*sides, repeats=repeats))
    print(
        f"\n`sqlnb predict` as a process: {ours:.2f} s, {ours / bare:.2f} times its imports alone."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="of 2 million events and 100,000 documents"
    )
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--all", action="store_true", help="other shapes, both plans, the report")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this .png file")
    given = parser.parse_args()
    with tables.workload(int(2e6 * given.scale), int(1e5 * given.scale)) as (con, folder):
        print_heading("Job", "sqlnb (s)", "scikit-learn (s)", "Bare scan (s)", "Times as fast")
        done = list(cases(con, folder, given.scale, given.all))
        ratios = dict(row for case in done for row in against_peer(con, case, given.repeats))
        if given.chart:
            chart.draw(ratios, given.chart)
        if given.all:
            plans(con, done, min(given.repeats, 3))
            report = partial(
                sqlnb.open_model(con, "mixed").report, "events", output=folder / "report.html"
            )
            print(f"\nA report on events: {seconds_of(report):.1f} s.")
        small_call(con, 10 * given.repeats)
        start_up(folder, 3 * given.repeats)


if __name__ == "__main__":
    main()
