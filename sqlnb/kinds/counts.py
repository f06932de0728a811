"""Tables of counts, and the counting of many columns at once.

Two tables merge by being stacked and summed. That one operation gives cross-validation, `update`,
`forget` and `merge`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from sqlglot import exp

from sqlnb.query import nodes
from sqlnb.query.dialect import Dialect
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.query.source import Inputs
from sqlnb.query.steps import Steps
from sqlnb.spec import ModelSpec

# With more groups than this, a hash table no longer stays in the processor's cache.
_MOST_GROUPS = 40_000
# Grouping rows by several columns at once pays only if it leaves far fewer groups than rows.
_ROWS_IN_A_GROUP = 20


@dataclass(frozen=True)
class CountFormat:
    """How all the counts of one training run are kept."""

    dialect: Dialect
    # The rows have weights.
    weighted: bool = False
    # Every table has a `fold` column, and holds one model for each fold.
    by_fold: bool = False
    # A count may be a fraction.
    fractional: bool = False

    @classmethod
    def of(cls, dialect: Dialect, spec: ModelSpec, by_fold: bool = False) -> Self:
        return cls(dialect, spec.row_weight is not None, by_fold, spec.counts_fractions)

    @property
    def fold(self) -> list[str]:
        """The name of the fold column, if there is one."""
        return ["fold"] if self.by_fold else []

    def count(self, value: Node) -> Node:
        """A number, in the type that counts have."""
        return self.dialect.as_count(value, self.fractional)


@dataclass(frozen=True)
class Counting:
    """What a kind needs to count rows."""

    format: CountFormat
    spec: ModelSpec
    steps: Steps
    # It also has the columns `class`, and `fold` and `weight` if the format has those.
    rows: Inputs
    # These two are guesses, which affect only speed: how many different values each feature has,
    # and the number of classes times the number of folds.
    distinct: Mapping[str, int]
    groups: int
    # The query is for people to read, so the plainest form is better than the quickest.
    is_exported: bool = False
    # The most scans of the rows that are worth making, if that is fewer than the dialect allows.
    scans: int | None = None
    # About how many rows there are, if that is known.
    size: int | None = None

    @property
    def most_groups(self) -> int:
        """Return how many groups a joint count may have. Each is then read once for each column."""
        few = _MOST_GROUPS if self.size is None else self.size // _ROWS_IN_A_GROUP
        return min(max(few, _MOST_GROUPS // 10), _MOST_GROUPS)

    def can_scan(self, times: int) -> bool:
        """Return whether so many scans, each of a few columns, are better than one unpivot."""
        return times <= (self.scans or self.format.dialect.most_scans)

    @property
    def weight(self) -> Node:
        return ref("weight") if self.format.weighted else nodes.integer(1)

    @property
    def group(self) -> list[Node]:
        """The columns that every count is grouped by."""
        return nodes.refs([*self.format.fold, "class"])


@dataclass(frozen=True)
class CountColumns:
    """The columns of a table of counts, and how two such tables become one."""

    keys: tuple[str, ...]
    # These add up. They are negated to take rows away.
    amounts: tuple[str, ...] = ("n",)
    others: tuple[str, ...] = ()
    # `n` counts rows, so it can't be above the number of rows of its class.
    counts_rows: bool = True

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.keys, *self.amounts, *self.others)

    def negated(self, counts: Node) -> Node:
        amounts = [nodes.alias(sql("-:n", n=ref(name)), name) for name in self.amounts]
        return nodes.select([*nodes.refs(self.keys), *amounts, *nodes.refs(self.others)], counts)

    def merge(self, format: CountFormat, parts: Node) -> Node:
        """One row for each key. A sum of 0 is dropped. A negative one stays, to be refused."""
        keys = nodes.refs([*format.fold, *self.keys], "parts")
        sums = {name: sql("SUM(:n)", n=ref(name, "parts")) for name in self.amounts}
        return nodes.select(
            [*keys, *(nodes.alias(format.count(total), name) for name, total in sums.items())],
            nodes.alias(parts, "parts"),
            group=keys,
            having=[nodes.any_of([sql(":n <> 0", n=total) for total in sums.values()])],
        )

    def settled(self, before: Node, after: Node) -> Node | None:
        """The counts `after` a subtraction, less its rounding errors. None if it leaves none."""
        return None

    def imprecise(self, before: Node, after: Node) -> Node | None:
        """Each `feature` whose counts have lost most of their digits in a subtraction."""
        return None


CLASS_COUNTS = CountColumns(("class",))


@dataclass(frozen=True)
class Grouping:
    """One thing to count rows by."""

    name: str
    expression: Node
    # Turns a value of the expression into its key. That is done for each group, not for each row.
    key: Callable[[Node], Node]
    # A guess at the number of different values.
    distinct: int

    @property
    def is_constant(self) -> bool:
        return self.expression.find(exp.Column) is None


# A feature's name, and what its rows are counted by, under the names that the result will have.
CountedBy = tuple[Node, Mapping[str, Grouping]]


def cells_of_rows(
    dialect: Dialect, table: Node, features: Sequence[CountedBy], carried: Sequence[Node]
) -> Node:
    """Return a row for each cell of each row: the carried columns, `feature` and its keys."""
    in_the_row = {part.name: part.expression for part in _groupings(features)}
    return _cells(dialect, table, features, carried, in_the_row)


def cells_of_groups(counting: Counting, features: Sequence[CountedBy], n: Node) -> Node | None:
    """Return the same for groups of rows, with the aggregate `n`. None if it takes too many scans.

    It groups by several small columns at once. On DuckDB that is about four times as fast as a
    GROUP BY for each column, and ten times as fast as an UNPIVOT (5 million rows of 12 columns).
    """
    dialect, steps, group = counting.format.dialect, counting.steps, counting.group
    if (scans := _scans(counting, features)) is None:
        return None
    queries = []
    for members in scans:
        parts = {f"value_{number}": part for number, part in enumerate(_groupings(members), 1)}
        values = {name: part.expression for name, part in parts.items()}
        by = [*group, *(part.expression for part in parts.values() if not part.is_constant)]
        columns = [*group, *nodes.named({**values, "n": n})]
        joint = nodes.select(columns, counting.rows.with_only(columns).table, group=by)
        grouped = {part.name: ref(name) for name, part in parts.items()}
        counts = steps.add("joint_counts", joint)
        queries.append(_cells(dialect, counts, members, [*group, ref("n")], grouped))
    return nodes.union_all(queries)


def _cells(
    dialect: Dialect,
    table: Node,
    features: Sequence[CountedBy],
    carried: Sequence[Node],
    at: Mapping[str, Node],
) -> Node:
    cells = [
        {"feature": feature, **{name: part.key(at[part.name]) for name, part in parts.items()}}
        for feature, parts in features
    ]
    return dialect.unpivot(table, carried, cells)


def _scans(counting: Counting, features: Sequence[CountedBy]) -> list[list[CountedBy]] | None:
    """Share the features out among few scans: the largest first, each in the first with room."""
    most = counting.most_groups // max(counting.groups, 1)
    sizes = [
        {part.name: max(part.distinct, 2) for part in own.values() if not part.is_constant}
        for _, own in features
    ]
    scans: list[tuple[list[CountedBy], dict[str, int]]] = []
    for feature, own in sorted(
        zip(features, sizes, strict=True), key=lambda each: -math.prod(each[1].values())
    ):
        for members, held in scans:
            if math.prod((held | own).values()) <= most:
                members.append(feature)
                held.update(own)
                break
        else:
            scans.append(([feature], own))
            if not counting.can_scan(len(scans)):
                return None
    return [members for members, _ in scans]


def _groupings(features: Sequence[CountedBy]) -> list[Grouping]:
    """Return each grouping once, though several pairs may share it."""
    return list({part.name: part for _, parts in features for part in parts.values()}.values())
