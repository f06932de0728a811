"""What a table's column of text holds, as the sample shows. It may be numbers or dates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlnb import log
from sqlnb.errors import SqlnbError, for_shell, listing, quoted
from sqlnb.query.dialect import NARROWED, Dialect
from sqlnb.sources.amounts import AMOUNT, FIGURE, SIGN, UNIT
from sqlnb.sources.profile import FEW_PHRASES, FEW_VALUES, Profile
from sqlnb.spec import NUMERIC, SECONDS, Column, Family
from sqlnb.training import rules

_AMOUNT = re.compile(AMOUNT, re.ASCII)
_NUMBER = re.compile(rf"{SIGN}{FIGURE}(?:[eE][-+]\d{{1,3}})?", re.ASCII)
# By the decimal mark. A number with a zero before it, or with very many digits, is a code.
_FIGURES = {
    ".": re.compile(r"(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[,']\d{3})+)?(?:\.\d+)?"),
    ",": re.compile(r"(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+)?(?:,\d+)?"),
}
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:(?P<time>[T ]\d\d:\d\d:\d\d(?:\.\d+)?)(?P<offset>Z|[-+]\d\d(?::\d\d)?)?)?"
)
_DURATION = re.compile(r"\d\d:[0-5]\d:[0-5]\d(?:\.\d+)?")


def as_learned(
    dialect: Dialect, column: Column, profile: Profile, kind: str | None, *, is_typed: bool
) -> Column:
    """Return a candidate column with its rule.

    It stays as it is if the user gave it a `kind`, or if it `is_typed` by a file's reader.
    """
    column, is_free = replace(column, by_meaning=True), kind is None and not is_typed
    if is_free and column.type == "INTERVAL":
        return replace(column, family="float", type="DOUBLE", unit=SECONDS, written_as="INTERVAL")
    if not column.is_folded:
        return column
    cells, odd, normalizes = Counter[str](), 0, dialect.normalizes
    for text, n in profile.beginnings.items():
        tidy = text if text.isascii() else unicodedata.normalize("NFC", text).translate(NARROWED)
        cells[(tidy if normalizes else text).strip()] += n
        odd += n * (tidy != text)
    is_free = is_free and not column.members
    if is_free and (times := _as_times(column, cells, reads_offsets=dialect.reads_offsets)):
        return times
    numbers = _as_numbers(column, cells) if is_free else None
    # A category needs no such care, as all its spellings are counted.
    is_split = numbers or (kind or rules.choose(column, profile)[0]) != "categorical"
    if not is_split or odd * 100 <= cells.total():
        return numbers or column
    # An engine that can't change the forms counts them as they are, and so must any other.
    return replace(
        numbers or column, has_odd_forms=normalizes, by_meaning=normalizes or bool(numbers)
    )


def _as_times(column: Column, cells: Counter[str], *, reads_offsets: bool) -> Column | None:
    """Return the column as dates or durations, if it has many and nothing else."""
    texts = [text for text in cells if text and text not in column.na]
    if len(texts) <= FEW_VALUES:
        return None
    column = replace(column, written_as="VARCHAR")
    if all(map(_DURATION.fullmatch, texts)):
        return replace(column, family="float", type="DOUBLE", unit=SECONDS)
    dates = list(filter(None, map(_DATE.fullmatch, texts)))
    offsets = sum(bool(each["offset"]) for each in dates)
    if len(dates) < len(texts) or (offsets and not (reads_offsets and offsets == len(dates))):
        return None
    family: Family = "timestamp" if any(each["time"] for each in dates) else "date"
    return replace(column, family=family, type=family.upper(), is_zoned=bool(offsets))


def _as_numbers(column: Column, cells: Counter[str]) -> Column | None:
    """Return the column as numbers, if it has many of them, in one unit, and only a few words."""
    signed = list(filter(_AMOUNT.fullmatch, cells))
    amounts = [*signed, *filter(_NUMBER.fullmatch, cells)]
    words = sorted(cells.keys() - amounts)
    share = sum(cells[text] for text in amounts) / max(cells.total() - cells[""], 1)
    if len(amounts) <= FEW_VALUES or len(words) > FEW_VALUES or share <= 0.5:
        return None
    units = {unit for text in signed for unit in re.findall(UNIT, text)}
    unit = min(units, default="")
    figures = [re.findall(FIGURE, text.replace(unit, ""))[0] for text in amounts]
    marks = [mark for mark, form in _FIGURES.items() if all(map(form.fullmatch, figures))]
    marks = [mark for mark in marks if mark == (column.decimal or mark)]
    if not marks or len(units) > 1:
        return None
    is_measured = bool(units) or sum(marks[0] in each for each in figures) * 2 > len(figures)
    if not is_measured and (share < 0.75 or not words or rules.is_named_as_code(column)):
        # Whole numbers in a column of text are often codes.
        return None
    if odd := [text for text in words if any(map(str.isdigit, text))]:
        # A cell such as 90+ or 1O.5 has a value. Among whole numbers, it may be a category.
        if not is_measured or len(amounts) <= FEW_PHRASES:
            return None
        raise SqlnbError(
            f"Column {quoted(column.name)} has mostly numbers, but also {listing(odd, 3)}. Mend "
            f"them, give --na if that means a missing value, or --text {for_shell(column.name)}."
        )
    return replace(
        column,
        family="float",
        type="DOUBLE",
        na=(*column.na, *words),
        decimal="," if marks[0] == "," else column.decimal,
        unit=unit,
        written_as="VARCHAR",
    )


def tell_of(used: Sequence[Column]) -> None:
    """Say which of the model's columns are not taken for what their types say."""
    notes = []
    for column in (each for each in used if each.written_as):
        what = "numbers" if column.family in NUMERIC else "dates"
        what += f" in {column.unit}" if column.unit else ""
        if words := [word for word in column.na if word]:
            what += f", and took {listing(words, 5)} for missing"
        advice = f"To change that, give --text {for_shell(column.name)}."
        notes.append(f"Read column {quoted(column.name)} as {what}. {advice}")
    log.note_columns(notes)
