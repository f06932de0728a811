"""Rows to read: where they are, and their columns."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from sqlglot import exp

from sqlnb.errors import SqlnbError, not_found, quoted
from sqlnb.query import keys, nodes
from sqlnb.query.dialect import Dialect
from sqlnb.query.keys import Cell
from sqlnb.query.nodes import Node, sql
from sqlnb.query.steps import Names, Steps
from sqlnb.spec import NUMERIC, Column, Derived

# Every step gives this alias to the table that it reads, so an expression on a source's columns is
# valid in any later step that still has those columns.
SOURCE = "source"
_CELLS_FOR_DICTIONARIES = 2_000_000
# A step of no more columns than this is quick to plan for each scan of it.
_FEW_COLUMNS = 20


class _Columns(list[Column]):
    """A source's columns, indexed by name, as a search of thousands for each would be slow."""

    @functools.cached_property
    def by_name(self) -> dict[str, Column]:
        return {each.name: each for each in reversed(self)}

    @functools.cached_property
    def in_one_case(self) -> dict[str, Column]:
        return {each.name.casefold(): each for each in reversed(self)}

    @functools.cached_property
    def by_loose_name(self) -> dict[str, Column]:
        """Return those whose `loose_name` no other has."""
        sharing = Counter(loose_name(each.name) for each in self)
        return {key: each for each in self if sharing[key := loose_name(each.name)] == 1}


@dataclass(frozen=True)
class Source:
    """A table or subquery to select from, and what is known of it without reading it."""

    table: Node
    columns: Sequence[Column]
    # What messages call it, such as "table 'cars'".
    title: str
    # It is cheap to scan again, and has the same rows each time.
    repeatable: bool = True
    # The rows are already in a scratch table of ours.
    is_copy: bool = False
    # False where the table is only named, and may have columns besides `columns`.
    described: bool = True
    # What the engine must bind `table` to before it runs a query, such as a DuckDB relation.
    handle: object = None
    # Hints, which affect only speed: about how many rows there are, and whether the text columns
    # are stored as dictionaries of their values.
    rows: int | None = None
    has_dictionaries: bool = False
    # The VARCHAR columns that are to be scored are known to hold only ASCII.
    is_ascii: bool = False
    # A hidden column of `table` that rises from row to row, and the values of it at which
    # `in_parts` splits the table.
    position: str | None = None
    splits: Sequence[int] = ()
    # The last of its columns, if they were worked out and are not the user's own.
    derived: Derived | None = None
    # Why some columns are not to be learned from, unless an option names them.
    unused: Mapping[str, str] = field(default_factory=dict)
    # A column whose rows folds must keep together, such as the customer of several snapshots.
    entity: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.columns, _Columns):
            object.__setattr__(self, "columns", _Columns(self.columns))

    @property
    def aliased(self) -> Node:
        return nodes.alias(self.table, SOURCE)

    @property
    def is_stored_by_dictionary(self) -> bool:
        """Whether its texts are likely to be dictionaries. A small table may not have any yet."""
        cells = (self.rows or 0) * len(self.columns)
        return self.has_dictionaries and cells >= _CELLS_FOR_DICTIONARIES

    @property
    def everything(self) -> Node:
        return nodes.select([nodes.STAR], self.aliased)

    def where(self, *conditions: Node) -> "Source":
        """Return only the rows that meet conditions on `cell`s."""
        query = nodes.select([nodes.star(SOURCE)], self.aliased, where=conditions)
        return self.through(query, "chosen_rows")

    def first(self, rows: int) -> "Source":
        query = nodes.select([nodes.star(SOURCE)], self.aliased, limit=rows)
        return replace(self.through(query, "first_rows"), rows=min(rows, self.rows or rows))

    def through(self, query: Node, name: str) -> "Source":
        """Return the rows of a query of this source."""
        return replace(self, table=nodes.subquery(query, name), position=None, splits=())

    def in_parts(self, *more: Node) -> Node:
        """Return all the columns and `more`, read in one part for each core.

        DuckDB scans a table of under 122,880 rows with one thread. Splitting it pays only where
        each row is much work, as a document is.
        """
        position = nodes.ref(self.position or "", SOURCE)
        below = [
            sql(":x < :split", x=position, split=nodes.integer(split)) for split in self.splits
        ]
        above = [
            sql(":x >= :split", x=position, split=nodes.integer(split)) for split in self.splits
        ]
        ranges = [[*above[:part][-1:], *below[part:][:1]] for part in range(len(self.splits) + 1)]
        columns = [nodes.star(SOURCE), *more]
        return nodes.union_all([nodes.select(columns, self.aliased, where=each) for each in ranges])

    def copied_to(self, table: Node, columns: Sequence[Column]) -> "Source":
        """Return the source as it is in a scratch table."""
        copy = Source(table, columns, self.title, is_copy=True, rows=self.rows)
        return replace(copy, derived=self.derived, unused=self.unused, entity=self.entity)

    @property
    def own_names(self) -> list[str]:
        """The names of the user's own columns."""
        derived = set(self.derived.names if self.derived else ())
        return [column.name for column in self.columns if column.name not in derived]

    def find(self, name: str) -> Column | None:
        """Return the column of this name, in any letter case."""
        columns = cast(_Columns, self.columns)
        return columns.by_name.get(name) or columns.in_one_case.get(name.casefold())

    def fitting(self, name: str) -> Column | None:
        """Return the same, or else the only one that fits, as `Plan Name` does `plan_name`."""
        return self.find(name) or cast(_Columns, self.columns).by_loose_name.get(loose_name(name))

    def column(self, name: str, use: str = "") -> Column:
        if column := self.fitting(name):
            return column
        names = [column.name for column in self.columns]
        raise SqlnbError(f"{use} {not_found('column', name, names, self.title)}".strip())

    def number_column(self, name: str, flag: str) -> Column:
        """Return the column that a flag names, or refuse one that holds no numbers."""
        column = self.column(name, f"{flag}:")
        if column.family not in NUMERIC:
            raise SqlnbError(f"{flag} needs numbers, and {quoted(column.name)} is {column.type}.")
        return column

    def cell(self, name: str, use: str = "") -> Cell:
        return _cell(self.column(name, use))

    def read_as(self, learned: Iterable[Column]) -> "Source":
        """Return the source with a model's rule on each of these columns that it has."""
        own = {c.name: c.read_as(each) for each in learned if (c := self.fitting(each.name))}
        return replace(self, columns=[own.get(column.name, column) for column in self.columns])

    def cells(self, wanted: Iterable[Column]) -> dict[str, Cell]:
        """Return the cells of a model's columns, by its rules and under its names for them."""
        use = "The model needs a column."
        cells = {each.name: _cell(self.column(each.name, use).read_as(each)) for each in wanted}
        taken: dict[str, str] = {}
        for name, cell in cells.items():
            if (other := taken.setdefault(cell.column.name, name)).casefold() != name.casefold():
                raise SqlnbError(
                    f"The model needs both {quoted(other)} and {quoted(name)}, and {self.title} "
                    f"has only {quoted(cell.column.name)}."
                )
        return cells


def unseen_table(table: Node, columns: Iterable[Column]) -> Source:
    """Return a warehouse's table, which we can't look at, and which should have these columns."""
    return Source(table, [column.loosened for column in columns], "the table", described=False)


def _cell(column: Column) -> Cell:
    return Cell(keys.unless_missing(nodes.column(column.name, SOURCE), column), column)


def loose_name(name: str) -> str:
    """Return a name without its case, its Unicode form, and what parts its words."""
    text = unicodedata.normalize("NFC", name).strip().casefold()
    # Between digits, a mark may be all that tells two names apart: `q1_11` and `q11_1`.
    return _BETWEEN_WORDS.sub(lambda gap: "_" if gap["digits"] else "", text)


_BETWEEN_WORDS = re.compile(r"(?P<digits>(?<=\d)[-\s_.]+(?=\d))|(?<=[^\W_])[-\s_.]+(?=[^\W_])")


@dataclass(frozen=True)
class Inputs:
    """A step that holds the source's rows, and where each of the model's columns is in it."""

    table: Node
    cells: Mapping[str, Cell]
    # The step's own query, if it is worked out afresh wherever it is used.
    query: Node | None = None

    def with_only(self, used: Sequence[Node]) -> "Inputs":
        """Return the rows for one of many scans, with only the columns that these nodes name.

        Planning every column again for each scan of a wide table takes longer than the scans.
        """
        if self.query is None or len(self.cells) <= _FEW_COLUMNS:
            return self
        names = {column.name for node in used for column in node.find_all(exp.Column)}
        columns = [each for each in self.query.expressions if each.args["alias"].this in names]
        query = nodes.changed(self.query, expressions=columns)
        return Inputs(nodes.subquery(query, self.table.name), self.cells)


def weight_of(dialect: Dialect, source: Source, row_weight: str | None) -> Node:
    """Return how many rows each row stands for."""
    return nodes.integer(1) if row_weight is None else keys.number(dialect, source.cell(row_weight))


def project(
    steps: Steps,
    name: str,
    table: Node,
    ours: Mapping[str, Node],
    cells: Mapping[str, Cell],
    *,
    joins: Sequence[Node] = (),
    where: Sequence[Node] = (),
) -> Inputs:
    """Add a step of our columns and the user's, renamed with `f_` so that the two never clash."""
    names = Names()
    renamed = {original: names.new(f"f_{original}") for original in cells}
    theirs = {renamed[original]: cell.node for original, cell in cells.items()}
    # Ours come last. If one is made of many columns, each alias after it doubles Spark's planning.
    query = nodes.select({**theirs, **ours}, table, joins=joins, where=where)
    return Inputs(
        steps.add(name, query, materialized=False),
        {old: Cell(nodes.ref(new), cells[old].column) for old, new in renamed.items()},
        query,
    )
