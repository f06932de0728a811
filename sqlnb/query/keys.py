"""Values as keys: one text for each meaning, so that 1, 1.0 and '1' can be one category.

A value is never cast to the model's type to match it: that would round 1.5 to 2, and merge
integers above 2^53.

A text's key is its commonest spelling. Training lists the others that it has seen in the Column's
`spellings`. Scoring also finds new ones, by comparing both sides when they are `folded`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlnb import limits
from sqlnb.errors import SqlnbError, quoted
from sqlnb.labels import NO_LABELS
from sqlnb.query import nodes
from sqlnb.query.dialect import SHORT_LIST, Dialect
from sqlnb.query.nodes import Node, call, sql
from sqlnb.spec import NUMERIC, SECONDS, TEMPORAL, Column

DOUBLE = Column("", "float", "DOUBLE")
TEXT = Column("", "text", "VARCHAR")
ZONED = "TIMESTAMP WITH TIME ZONE"
EXACT_IN_A_DOUBLE = 2**53


@dataclass(frozen=True)
class Cell:
    """An expression, and the column of the source whose type it has."""

    node: Node
    column: Column


@dataclass(frozen=True)
class Loose:
    """A cell of text that is to match a model's value in any spelling."""

    text: Node
    spellings: Sequence[tuple[str, str]]
    # The key of NULL, if it has one.
    missing: str | None = None

    def folded(self, dialect: Dialect, *, is_brief: bool = False, respells: bool = True) -> Node:
        """Return what equals the `folded` key. A seen spelling that may fold apart is mended."""
        apart = [
            (rare, usual)
            for rare, usual in (self.spellings if respells else ())
            if rare.strip(" ").lower() != usual.strip(" ").lower() or not (rare + usual).isascii()
        ]
        text = dialect.folded(respelled(dialect, self.text, apart), is_brief)
        return dialect.exact(
            call("COALESCE", text, nodes.text(self.missing)) if self.missing else text
        )


def unless_missing(value: Node, column: Column) -> Node:
    """Return a column's value, or NULL for one of its `na`."""
    compared, missing = value, []
    if column.family in NUMERIC:
        numbers = filter(re.compile(r"-?[0-9]+(\.[0-9]+)?").fullmatch, column.na)
        missing = [nodes.double(float(x)) if "." in x else nodes.integer(int(x)) for x in numbers]
    elif column.family == "text":
        compared = call("TRIM", value if column.type == "VARCHAR" else nodes.cast(value, "VARCHAR"))
        missing = list(map(nodes.text, column.na))
    if not missing:
        return value
    return sql("CASE WHEN NOT :x IN (:na) THEN :value END", x=compared, na=missing, value=value)


def number(dialect: Dialect, cell: Cell) -> Node:
    """A double, or NULL for anything but an ordinary number."""
    match cell.column.family:
        case "integer":
            return dialect.as_double(cell.node)
        case "boolean":
            truth = dialect.truth(cell.node)
            return dialect.as_double(_by_truth(truth, nodes.integer(1), nodes.integer(0)))
        case "float" | "decimal":
            value = cell.node if cell.column.type == "DOUBLE" else dialect.as_double(cell.node)
        case "other" if cell.column.type == "INTERVAL" and cell.column.unit == SECONDS:
            return dialect.as_double(exp.Extract(this=exp.var("EPOCH"), expression=cell.node))
        case "text" if cell.column.unit == SECONDS:
            value = _seconds(dialect, dialect.as_text(cell.node))
        case _:
            value = dialect.parsed(_figure(dialect, cell), "DOUBLE")
            # The text -999.0 is missing if -999 is.
            value = unless_missing(value, replace(DOUBLE, na=cell.column.na))
    return sql(
        "CASE WHEN :x BETWEEN -:most AND :most THEN :x END",
        x=value,
        most=dialect.double(limits.LARGEST_NUMBER),
    )


def written_number(dialect: Dialect, cell: Cell) -> Node:
    """The same, to compare with cuts: a 4-byte 0.7 is not below 0.7."""
    if not is_narrow(cell):
        return number(dialect, cell)
    is_number = nodes.is_known(number(dialect, cell))
    return nodes.case([(is_number, _as_written(dialect, cell))])


def is_narrow(cell: Cell) -> bool:
    """Is it a 4-byte float, which means the decimal that it is written as?"""
    return cell.column.type == "FLOAT" and cell.column.by_meaning


def is_zoned(column: Column) -> bool:
    return column.is_zoned or column.type == ZONED


def key(dialect: Dialect, cell: Cell, stored: Column) -> Node:
    """The text by which a cell matches the values of the model's column."""
    return dialect.exact(_text(dialect, cell, stored))


def shown(dialect: Dialect, cell: Cell) -> Node:
    """The cell as text for people."""
    return _text(dialect, cell, cell.column)


def loose(dialect: Dialect, cell: Cell, stored: Column, missing: str | None) -> Loose | None:
    """Return how the cell matches in other spellings, unless the model's column is not folded."""
    if not stored.is_folded:
        return None
    return Loose(_text(dialect, cell, TEXT), stored.spellings, missing)


def folded(dialect: Dialect, key: Node) -> Node:
    """Return a key, or a constant, as it is compared with a `Loose` cell."""
    if key.is_string and is_plain(key.name):
        return dialect.key_text(key.name.lower())
    return dialect.exact(dialect.folded(dialect.readable(key)))


def respelled(dialect: Dialect, text: Node, spellings: Sequence[tuple[str, str]]) -> Node:
    """Return text with the second of each of these pairs in place of the first."""
    rare = [dialect.key_text(each) for each, _ in spellings]
    usual = [nodes.text(each) for _, each in spellings]
    if not (dialect.has_quick_forms and len(rare) > SHORT_LIST):
        return nodes.case(zip(rare, usual, strict=True), text, on=dialect.exact(text))
    place = dialect.position(dialect.exact(text), rare)
    found = dialect.pick(place, [nodes.text(""), *usual])
    return nodes.case([(sql(":place > 1", place=place), found)], text)


def comparable(dialect: Dialect, cell: Cell) -> Node:
    """The cell in its own type, fit to group and sort by."""
    match cell.column.family:
        case "text":
            return key(dialect, cell, cell.column)
        case "float":
            return sql("CASE WHEN :n IS NOT NULL THEN :x END", n=number(dialect, cell), x=cell.node)
        case "boolean":
            return dialect.truth(cell.node)
        case _:
            return cell.node


def key_literal(dialect: Dialect, text: str, stored: Column) -> Node:
    """A key that may come from another engine, which writes fractions in its own way."""
    if stored.family in NUMERIC and not _is_whole(text):
        return dialect.double_text(dialect.double(float(text)))
    return dialect.key_text(text)


def literal(dialect: Dialect, text: str, stored: Column) -> Node:
    """The value that a key stands for, in the column's own type."""
    if stored.family == "text":
        return nodes.text(text)
    if stored.family == "boolean":
        return nodes.TRUE if text == "true" else nodes.FALSE
    if stored.family in NUMERIC:
        value = nodes.integer(int(text)) if _is_whole(text) else dialect.double(float(text))
        return nodes.cast(value, stored.type)
    return nodes.cast(nodes.text(_in_utc(text, stored)), stored.type)


def matcher(
    dialect: Dialect, cell: Cell, stored: Column, texts: Sequence[str]
) -> tuple[Node, list[Node]]:
    """An expression, and for each key the constant that it equals. Numbers stay numbers."""
    if stored.family in NUMERIC and cell.column.family in NUMERIC:
        if cell.column.family != "float" and all(map(_is_whole, texts)):
            return cell.node, [nodes.integer(int(text)) for text in texts]
        if all(abs(float(text)) < EXACT_IN_A_DOUBLE for text in texts):
            return _as_written(dialect, cell), [dialect.double(float(text)) for text in texts]
    return key(dialect, cell, stored), [key_literal(dialect, text, stored) for text in texts]


def signature(dialect: Dialect, cells: Sequence[Cell]) -> Node:
    """One text that is equal for two rows exactly when all these cells are."""
    return nodes.joined([_counted(dialect, shown(dialect, cell)) for cell in cells])


def identity(dialect: Dialect, cells: Sequence[Cell]) -> Node:
    """The same within one table, and far shorter: a number may be spelled in any way."""
    parts = []
    for cell in cells:
        if cell.column.family in NUMERIC:
            digits = [dialect.as_text(cell.node), nodes.text(",")]
            if dialect.rounds_doubles:
                digits += [dialect.double_text(dialect.as_double(cell.node)), nodes.text(",")]
            parts.append(sql("COALESCE(:digits, '-,')", digits=nodes.joined(digits)))
        else:
            is_list = cell.column.family == "list"
            text = dialect.list_text(cell.node) if is_list else shown(dialect, cell)
            parts.append(_counted(dialect, text))
    return nodes.joined(parts) if parts else nodes.text("")


def _counted(dialect: Dialect, text: Node) -> Node:
    length = dialect.as_text(exp.Length(this=text))
    return sql("COALESCE(:length || ':' || :text, '-')", length=length, text=text)


def _text(dialect: Dialect, cell: Cell, stored: Column) -> Node:
    value, family = cell.node, cell.column.family
    if stored.by_meaning and stored.family in TEMPORAL and family in (*NUMERIC, "boolean"):
        # A number may count seconds, days or anything else.
        return dialect.as_text(nodes.NULL)
    if stored.family == "text" and (stored.spellings or cell.column.classes):
        return _as_learned(dialect, cell, stored)
    if stored.family == "boolean" and family != "boolean":
        text = shown(dialect, cell)
        parsed = dialect.parsed(dialect.folded(text) if stored.by_meaning else text, "BOOLEAN")
        return _by_truth(parsed, nodes.text("true"), nodes.text("false"))
    if family == "boolean":
        yes, no = ("1", "0") if stored.family in NUMERIC else ("true", "false")
        return _by_truth(dialect.truth(value), nodes.text(yes), nodes.text(no))
    if family in ("float", "decimal"):
        return _number_text(dialect, cell)
    if family == "date":
        return dialect.date_text(value)
    if family == "timestamp":
        has_zone = cell.column.type == ZONED
        return dialect.timestamp_text(dialect.in_utc(value) if has_zone else value)
    if family == "text" and stored.family in NUMERIC:
        return _parsed_number_text(dialect, cell)
    if family == "text" and stored.family in TEMPORAL:
        return dialect.timestamp_text(_moment(dialect, dialect.as_text(value), stored))
    if cell.column.type in ("JSON", "LIST", "NESTED"):
        return dialect.nested_text(value)
    return value if cell.column.type == "VARCHAR" else dialect.as_text(value)


def _as_learned(dialect: Dialect, cell: Cell, stored: Column) -> Node:
    """Return text in the model's spelling. Only a label that is no class as it stands is folded."""
    known = cell.column.classes
    text = _text(dialect, Cell(cell.node, replace(cell.column, classes=())), TEXT)
    seen = respelled(dialect, text, stored.spellings)
    if not known:
        return seen
    alike = [(folded(dialect, each), each) for each in map(nodes.text, known)]
    alike += [(dialect.key_text(word), nodes.NULL) for word in NO_LABELS]
    is_class = sql(":x IN (:y)", x=dialect.exact(text), y=list(map(dialect.key_text, known)))
    return nodes.case([(is_class, text)], nodes.case(alike, seen, Loose(text, ()).folded(dialect)))


def is_plain(text: str) -> bool:
    """Would every dialect fold it by only lowering its capitals?"""
    return text.isascii() and text.isprintable() and text == " ".join(text.split())


def _moment(dialect: Dialect, text: Node, stored: Column) -> Node:
    """Return text as a timestamp, or NULL where a cast would drop its offset or its PM."""
    if not stored.by_meaning:
        return dialect.parsed(text, "TIMESTAMP")
    if stored.is_zoned and stored.written_as and not dialect.reads_offsets:
        raise SqlnbError(
            f"Column {quoted(stored.name)} was learned from times with offsets, written as text, "
            f"which sqlnb can't read on {dialect.name}. Train on a column of timestamps."
        )
    moment = dialect.zoned_time(text) if is_zoned(stored) else dialect.parsed(text, "TIMESTAMP")
    return sql("CASE WHEN NOT LOWER(:x) LIKE '%m' THEN :moment END", x=text, moment=moment)


def _seconds(dialect: Dialect, text: Node) -> Node:
    """Return text such as 00:02:10, or a bare number, as seconds."""
    hours, minutes, seconds = (
        dialect.parsed(sql("SUBSTRING(:x, :at, :n)", x=text, at=at, n=n), "DOUBLE")
        for at, n in (map(nodes.integer, part) for part in ((1, 2), (4, 2), (7, 20)))
    )
    total = sql("(:h * 60 + :m) * 60 + :s", h=hours, m=minutes, s=seconds)
    is_duration = sql(":x LIKE :form", x=text, form=nodes.text("__:__:__%"))
    return nodes.case([(is_duration, total)], dialect.parsed(text, "DOUBLE"))


def _figure(dialect: Dialect, cell: Cell) -> Node:
    """Return a cell's text without its unit and its thousands, and with a point for a fraction."""
    column, text = cell.column, dialect.as_text(cell.node)
    if not (column.by_meaning and column.family == "text"):
        return text

    def without(text: Node, *parts: str) -> Node:
        for part in parts:
            text = call("REPLACE", text, nodes.text(part), nodes.text(""))
        return text

    point, thousands = (",", ".") if column.decimal == "," else (".", ",")
    bare = dialect.composed(text) if column.has_odd_forms else text
    if column.unit or point == ",":
        bare = without(bare, *filter(None, [column.unit]), *" \xa0\u202f")
    # A minus may follow the number, and an accountant may put brackets in its place.
    digits = without(nodes.joined([bare, nodes.text("|")]), "-|", "|", "(", ")", "'", thousands)
    digits = call("REPLACE", digits, nodes.text("\N{MINUS SIGN}"), nodes.text("-"))
    return sql(
        """CASE WHEN NOT :x LIKE :has_mark OR (:ended LIKE :in_threes AND NOT :x LIKE :after_zero)
           THEN CASE WHEN :x LIKE '%-' OR :x LIKE '%(%)' THEN '-' ELSE '' END || :digits END""",
        x=text,
        has_mark=nodes.text(f"%{thousands}%"),
        ended=nodes.joined([bare, nodes.text(point)]),
        in_threes=nodes.text(f"%_{thousands}___{point}%"),
        after_zero=nodes.text(f"0{thousands}%"),
        digits=digits if point == "." else call("REPLACE", digits, *map(nodes.text, ",.")),
    )


def _number_text(dialect: Dialect, cell: Cell) -> Node:
    is_float = cell.column.family == "float"
    return sql(
        """CASE WHEN :is_whole AND ABS(:x) < :whole_limit THEN :whole
                WHEN :double BETWEEN -:most AND :most THEN :fraction END""",
        x=cell.node,
        is_whole=dialect.is_whole(cell.node),
        whole_limit=dialect.double(2.0**63 if is_float else 1e38),
        whole=dialect.whole_text(nodes.cast(cell.node, "BIGINT") if is_float else cell.node),
        double=cell.node if is_float else dialect.as_double(cell.node),
        most=dialect.double(limits.LARGEST_NUMBER),
        fraction=dialect.double_text(_as_written(dialect, cell)),
    )


def _parsed_number_text(dialect: Dialect, cell: Cell) -> Node:
    # Numbers that are categories have no thousands, and this text is used many times.
    text = _figure(dialect, cell) if cell.column.unit or cell.column.decimal == "," else None
    text = text or dialect.as_text(cell.node)
    double = dialect.parsed(text, "DOUBLE")
    return sql(
        "CASE WHEN ABS(:double) >= :exact AND :whole IS NOT NULL THEN :digits ELSE :number END",
        double=double,
        exact=nodes.integer(EXACT_IN_A_DOUBLE),
        whole=dialect.parsed(text, "DECIMAL(38, 0)"),
        digits=dialect.whole_text(dialect.parsed(text, "DECIMAL(38, 0)")),
        number=_number_text(dialect, Cell(double, DOUBLE)),
    )


def _as_written(dialect: Dialect, cell: Cell) -> Node:
    """A double. The 4-byte 0.1 goes by its digits, or it would become 0.10000000149."""
    if cell.column.type == "DOUBLE":
        return cell.node
    narrow = cell.column.type == "FLOAT"
    return dialect.as_double(dialect.as_text(cell.node) if narrow else cell.node)


def _by_truth(flag: Node, yes: Node, no: Node) -> Node:
    return sql("CASE WHEN :x THEN :yes WHEN NOT :x THEN :no END", x=flag, yes=yes, no=no)


def _is_whole(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _in_utc(text: str, stored: Column) -> str:
    if stored.type != ZONED:
        return text
    return f"{text}+00" if " " in text else f"{text} 00:00:00+00"
