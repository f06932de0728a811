"""Time and peak memory of whole processes, as the tables grow."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import tables
from benchmarks.tables import CATEGORIES, print_heading, print_row

# Rows, columns and classes; or documents, their vocabulary and classes. Each is also grown tenfold.
TABLE = {"rows": 2_000_000, "columns": 12, "classes": 4}
TEXT = {"rows": 100_000, "vocabulary": 50_000, "classes": 4}


# A child's peak starts at its parent's size, so a small process in between runs the command.
_PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measured(database: Path, *arguments: object) -> str:
    """Seconds and peak memory of one `sqlnb` command, on Linux."""
    command = [sys.executable, "-m", "sqlnb", *map(str, arguments), "--db", str(database)]
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _PEAK_OF, *command], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return f"{time.perf_counter() - started:.1f} s, {int(done.stdout) / 2**10:,.0f} MB"


def main_job(rows: int) -> None:
    print_heading(f"{rows:,} rows of `events`, `--memory-limit 1GB`", "Time, peak memory")
    with tables.workload(rows, 0) as (con, folder):
        con.close()
        database, shared = (
            folder / "workload.duckdb",
            ("--table", "events", "--memory-limit", "1GB"),
        )
        jobs = {
            "train": ("train", "--target", "label", "--features", ",".join(CATEGORIES)),
            "cv": (
                "cv",
                "--target",
                "label",
                "--features",
                ",".join(CATEGORIES),
                "--fold-column",
                "fold",
            ),
            "predict --into": ("predict", "--into", "scored"),
            "predict --output, Parquet": ("predict", "--output", folder / "scored.parquet"),
            "predict --keep '', to a pipe": ("predict", "--keep", ""),
        }
        for name, arguments in jobs.items():
            print_row(name, measured(database, *arguments, *shared))


def automatic() -> None:
    with tables.workload(2_000_000, 0) as (con, folder):
        con.close()
        arguments = (
            "train",
            "--table",
            "events",
            "--target",
            "label",
            "--exclude",
            "fold",
            "--auto",
        )
        print(
            f"`train --auto` on 2,000,000 rows: {measured(folder / 'workload.duckdb', *arguments)}"
        )


def growth() -> None:
    print_heading("Table", "Train", "Predict into a table")
    shapes = {}
    with tables.workload(0, 0) as (con, folder):
        for make, usual in ((tables.make_categories, TABLE), (tables.make_documents, TEXT)):
            for grown in (None, *usual):
                shape = {name: size * (10 if name == grown else 1) for name, size in usual.items()}
                shapes[name := f"t{len(shapes)}"] = shape
                make(con, name, *shape.values())
        con.close()
        for name, shape in shapes.items():
            commands = (
                ("train", "--target", "label"),
                ("predict", "--keep", "", "--into", f"{name}_scored"),
            )
            costs = [
                measured(folder / "workload.duckdb", *each, "--table", name) for each in commands
            ]
            print_row(", ".join(f"{size:,} {what}" for what, size in shape.items()), *costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["rows", "growth", "auto"])
    parser.add_argument("--rows", type=int, default=100_000_000)
    given = parser.parse_args()
    {"rows": lambda: main_job(given.rows), "growth": growth, "auto": automatic}[given.part]()


if __name__ == "__main__":
    main()
