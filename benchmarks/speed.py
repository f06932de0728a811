"""The plain model beside scikit-learn and hand-written SQL, on one table. The sides take turns."""

import argparse
import compileall
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.compute as pc

import sqlnb
from benchmarks import by_hand, chart, tables
from benchmarks.peer import Peer
from benchmarks.tables import CATEGORIES, NUMBERS, Case, Connection, print_heading, print_row

Work = Callable[[], Any]
# A job, and how many times as fast sqlnb was in each run.
Ratios = tuple[str, list[float]]


USUAL = ("events", "documents")
OTHERS = ("Gaussian", "mixed", "Parquet", "in memory", "200 columns", "77 classes", "banking77")
JOBS = ("train", "predict", "cv")


def cases(con: Connection, folder: Path, scale: float, names: Sequence[str]) -> Iterator[Case]:
    """Yield the cases of these names, and make each one's table."""
    for name in names:
        match name:
            case "events":
                yield Case(name, "events", CATEGORIES)
            case "documents":
                yield Case(name, "documents", text="body")
            case "Gaussian":
                yield Case(name, "events", numbers=NUMBERS)
            case "mixed":
                yield Case(name, "events", CATEGORIES, NUMBERS)
            case "Parquet":
                con.sql("FROM events").write_parquet(str(folder / "events.parquet"))
                yield Case(name, folder / "events.parquet", CATEGORIES)
            case "in memory":
                # DuckDB compresses only what is in a file.
                con.execute("CREATE TEMPORARY TABLE in_memory AS FROM events")
                yield Case(name, "in_memory", CATEGORIES)
            case "200 columns":
                columns = tables.make_categories(con, "wide", int(1e5 * scale), 200, 4)
                yield Case(name, "wide", columns)
            case "77 classes":
                columns = tables.make_categories(con, "many", int(2e5 * scale), 12, 77)
                yield Case(name, "many", columns)
            case "banking77" if (banking := tables.PUBLIC / "banking77-train.csv").exists():
                con.read_csv(str(banking)).project("text, category AS label").create("banking")
                yield Case(name, "banking", text="text")


def seconds_of(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def timed(*sides: Work, repeats: int) -> list[list[float]]:
    """Each side's seconds, after one run to warm up."""
    turns = [[seconds_of(side) for side in sides] for _ in range(repeats + 1)]
    return [list(own) for own in zip(*turns[1:], strict=True)]


def compare(job: str, ours: Work, theirs: Work, limit: Work, repeats: int) -> Ratios:
    """Print a row of the three times, and how many times as fast as theirs the other two are."""
    mine, others, least = timed(ours, theirs, limit, repeats=repeats)
    ratios = [other / own for own, other in zip(mine, others, strict=True)]
    medians = [statistics.median(each) for each in (mine, others, least)]
    print_row(
        job,
        *(f"{each:.3f}" for each in medians),
        f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})",
        f"{medians[1] / medians[2]:.1f}",
    )
    return job, ratios


def predicted(con: Connection, case: Case, **options: Any) -> Any:
    model = sqlnb.open_model(con, case.name)
    return model.predict(case.source, keep=[], **options).to_arrow_table()


def fetching(con: Connection, query: str) -> Work:
    """Return what plans and runs the query, which is parsed before the clock starts."""
    return con.sql(query).to_arrow_table


def against_peer(
    con: Connection, case: Case, jobs: Sequence[str], repeats: int
) -> Iterator[Ratios]:
    peer = Peer(con, case.rows, case.categories, case.numbers, case.text)
    options: dict[str, Any] = {"target": "label", "features": case.features, "auto": False}
    train = partial(sqlnb.train, con, case.source, name=case.name, **options)
    if "train" in jobs:
        limit = fetching(con, by_hand.train(con, case))
        yield compare(f"Train, {case.name}", train, peer.train, limit, repeats)
    else:
        train()
        peer.train()
    if "predict" in jobs:
        ours, limit = partial(predicted, con, case), fetching(con, by_hand.predict(con, case))
        yield compare(f"Predict, {case.name}", ours, peer.predict, limit, repeats)
        expected = peer.predict()["confidence"]
        for side in (ours, limit):
            if pc.max(pc.abs(pc.subtract(side()["confidence"], expected))).as_py() > 1e-6:
                sys.exit(f"The sides disagree on {case.name}.")
    if "cv" in jobs and case.name == "events":
        validate = partial(sqlnb.cross_validate, con, case.source, fold_column="fold", **options)
        limit = fetching(con, by_hand.validate(con, case))
        yield compare("10-fold validation, events", validate, peer.validate, limit, repeats)
        accuracy = statistics.mean(fold["accuracy"] for fold in validate().folds)
        if abs(limit()[0][0].as_py() - accuracy) > 1e-3:
            sys.exit("The sides disagree on the validation.")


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


def ranges(con: Connection, scale: float, repeats: int) -> None:
    """Skewed numbers, few of which repeat, trained in ranges and as Gaussians."""
    columns = tables.make_skewed(con, "skewed", int(2e6 * scale), 12, 4)
    train = partial(sqlnb.train, con, "skewed", target="label", auto=False)
    sides = [
        partial(train, name=kind, kinds=dict.fromkeys(columns, kind))
        for kind in ("ranged", "gaussian")
    ]
    ranged, bells = map(statistics.median, timed(*sides, repeats=repeats))
    print(f"\nSkewed numbers: {ranged:.2f} s in ranges, and {bells:.2f} s as Gaussians.")


def small_call(con: Connection, repeats: int) -> None:
    """The fixed cost of a call, on a model that is already open."""
    for name in ("cars_train", "cars_test"):
        sqlnb.load(con, tables.ROOT / "data" / f"{name}.csv", table=name)
    model = sqlnb.train(con, "cars_train", target="class", name="cars", auto=False)
    [seconds] = timed(lambda: model.predict("cars_test").to_arrow_table(), repeats=repeats)
    print(f"\n`predict` on the cars: {statistics.median(seconds) * 1000:.0f} ms.")


def start_up(folder: Path, repeats: int) -> None:
    # As pip does when it installs.
    compileall.compile_dir(tables.ROOT / "sqlnb", quiet=1)
    database = folder / "cars.duckdb"
    with duckdb.connect(database) as con:
        for name in ("cars_train", "cars_test"):
            sqlnb.load(con, tables.ROOT / "data" / f"{name}.csv", table=name)
        sqlnb.train(con, "cars_train", target="class", auto=False)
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
    parser.add_argument(
        "--all", action="store_true", help="other shapes, plans, ranges, the report"
    )
    parser.add_argument("--case", nargs="+", choices=[*USUAL, *OTHERS], help="only these tables")
    parser.add_argument("--job", nargs="+", choices=JOBS, default=JOBS, help="only these jobs")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this .png file")
    given = parser.parse_args()
    names = given.case or [*USUAL, *(OTHERS if given.all else ())]
    has_events = not {"events", *OTHERS[:4]}.isdisjoint(names)
    events, documents = 2e6 * given.scale * has_events, 1e5 * given.scale * ("documents" in names)
    with tables.workload(int(events), int(documents)) as (con, folder):
        seconds = ("sqlnb (s)", "scikit-learn (s)", "By hand (s)")
        print_heading("Job", *seconds, "Times as fast", "By hand, times as fast")
        done = list(cases(con, folder, given.scale, names))
        ratios = dict(
            row for case in done for row in against_peer(con, case, given.job, given.repeats)
        )
        if given.chart:
            chart.draw(ratios, given.chart)
        if given.case:
            return
        if given.all:
            plans(con, done, min(given.repeats, 3))
            report = partial(
                sqlnb.open_model(con, "mixed").report, "events", output=folder / "report.html"
            )
            print(f"\nA report on events: {seconds_of(report):.1f} s.")
            ranges(con, given.scale, given.repeats)
        small_call(con, 10 * given.repeats)
        start_up(folder, 3 * given.repeats)


if __name__ == "__main__":
    main()
