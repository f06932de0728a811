"""Results on stdout: tables for people, CSV and JSON for programs."""

import csv
import decimal
import itertools
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import typer
from rich.cells import cell_len, set_cell_size

from sqlnb.cli import messages
from sqlnb.cli.options import Format
from sqlnb.engines.readers import Reader
from sqlnb.errors import harmless, harmless_lines
from sqlnb.options import label_text
from sqlnb.results.base import Result
from sqlnb.spec import NUMERIC

Rows = Sequence[Mapping[str, Any]]
_SHOWN_ROWS = 20
_WIDEST_CELL = 48


def show_result(
    result: Result | Rows, how: Format | None, as_csv: Rows, draw: Callable[[], None]
) -> None:
    messages.progress.stop()
    if how == Format.json:
        plain = result.to_dict() if isinstance(result, Result) else result
        print(json.dumps(plain, indent=2, default=_json_value, ensure_ascii=sys.stdout.isatty()))
    elif how == Format.csv:
        names = list(dict.fromkeys(name for row in as_csv for name in row))
        writer = csv.writer(_Lines(), lineterminator="\n")
        writer.writerows([names, *([row.get(name) for name in names] for row in as_csv)])
    else:
        draw()


def show_rows(reader: Reader, how: Format | None, from_column: str) -> None:
    """Our columns start at `from_column`, and a terminal always shows them."""
    out = _Lines()
    if is_for_people(how):
        _short_table(reader, from_column)
        return
    if sys.stdout.isatty():
        messages.progress.stop()
    if how == Format.json:
        opening = "[\n"
        for lines in reader.json_lines():
            out.write(opening + ",\n".join(lines))
            opening = ",\n"
        out.write("[]\n" if opening == "[\n" else "\n]\n")
        return
    batches = reader.csv_lines()
    # The header waits for the first rows, so that a query that fails prints nothing.
    first = next(batches, [])
    csv.writer(out, lineterminator="\n").writerow(column.name for column in reader.columns)
    for lines in itertools.chain([first] if first else [], batches):
        out.write("\n".join(lines) + "\n")


def is_for_people(how: Format | None) -> bool:
    """Are rows to be drawn, rather than written out in full?"""
    return how == Format.table or (how is None and sys.stdout.isatty())


def heading(text: str, *, first: bool = False) -> None:
    typer.secho(("" if first else "\n") + harmless(text), bold=True)


def line(text: str = "") -> None:
    typer.echo(harmless(text))


def records(rows: Rows, most: int | None = None, /, **formats: str) -> None:
    """A table of dicts. `formats` has a format for the numbers of any column."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[text_of(row.get(n), formats.get(n, "")) for n in names] for row in rows[:most]]
    is_number = [any(_is_number(row.get(name)) for row in rows) for name in names]
    table(names, cells, is_number)
    more(len(rows) - len(cells))


def more(count: int, what: str = "") -> None:
    if count > 0:
        line(f"... and {count:,} more{what and ' ' + what}; --format json has them all.")


def table(
    names: Sequence[str],
    rows: Iterable[Sequence[str]],
    right: Sequence[bool],
    widest: int = _WIDEST_CELL,
) -> None:
    grid = [[clipped(cell, widest) for cell in row] for row in (names, *rows)]
    widths = [max(cell_len(row[place]) for row in grid) for place in range(len(names))]
    for number, row in enumerate(grid):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [g + c if r else c + g for c, g, r in zip(row, gaps, right, strict=True)]
        typer.secho("  ".join(padded).rstrip(), bold=number == 0 or None)
        if number == 0:
            rules = [("-" if name else " ") * w for name, w in zip(names, widths, strict=True)]
            typer.secho("  ".join(rules).rstrip(), dim=True)


def labelled(rows: Rows, *names: str) -> Rows:
    """A class or fold that is a number is not an amount to format."""
    return [{**row, **{name: label_text(row[name]) for name in names}} for row in rows]


def bar(share: float, width: int) -> str:
    """This share of the width, filled."""
    return _block() * round(share * width)


def room() -> int:
    """The columns of the terminal."""
    return shutil.get_terminal_size((100, 24)).columns


def text_of(value: object, number_format: str = "") -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return format(value, number_format or ",")
    return format(value, number_format or ",.4f") if isinstance(value, float) else str(value)


def _block() -> str:
    return "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"


def _short_table(reader: Reader, from_column: str) -> None:
    found, columns = reader.first(_SHOWN_ROWS + 1), reader.columns
    names = [column.name for column in columns]
    ours = range(names.index(from_column), len(names))
    messages.progress.stop()
    rows = [
        [_short(cell, columns[n].family == "float", n in ours) for n, cell in enumerate(row)]
        for row in found[:_SHOWN_ROWS]
    ]
    widths = [
        max(cell_len(clipped(row[n], _WIDEST_CELL)) for row in (names, *rows)) + 2
        for n in range(len(names))
    ]
    free = room() + 2 if sys.stdout.isatty() else sum(widths)
    free -= sum(widths[n] for n in ours)
    # The source's first column is often its id, so that one is shown too.
    used = itertools.accumulate(widths[: ours.start])
    shown = [*(n for n, total in enumerate(used) if total <= free or n == 0), *ours]
    table(
        [names[n] for n in shown],
        ([row[n] for n in shown] for row in rows),
        [columns[n].family in NUMERIC for n in shown],
    )
    cut = [f"the first {_SHOWN_ROWS} rows"] if len(found) > _SHOWN_ROWS else []
    cut += [f"{len(shown)} of {len(names)} columns"] if len(shown) < len(names) else []
    if cut:
        messages.say(f"Showing {' and '.join(cut)}. For all, give --format csv or pipe the output.")


def _short(cell: str | None, is_float: bool, is_ours: bool) -> str:
    if cell is None:
        return ""
    if is_float:
        return f"{float(cell):.4f}" if is_ours else f"{float(cell):.8g}"
    return cell


def clipped(text: str, most: int) -> str:
    text = harmless(text)
    return text if cell_len(text) <= most else set_cell_size(text, most - 3) + "..."


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _json_value(value: object) -> object:
    return float(value) if isinstance(value, decimal.Decimal) else str(value)


class _Lines:
    """Stdout, exact in a pipe; on a terminal, with control codes spelled out."""

    def write(self, text: str) -> None:
        is_seen = sys.stdout.isatty()
        sys.stdout.write(harmless_lines(text) if is_seen else text)
