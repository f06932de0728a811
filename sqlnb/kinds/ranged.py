"""Numbers of any shape, as the range that holds them.

Rows are counted in fixed slices of three significant digits, so any two tables of counts merge.
Estimating groups the slices into ranges of about equal rows. The ranges therefore belong to the
model's tables and not to its spec: they move when it learns more, and each fold has its own.
"""

import decimal
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlnb.kinds.base import Compared, Comparing, Estimating, Kind, ModelTable
from sqlnb.kinds.cells import keys_of
from sqlnb.kinds.counts import CountColumns, CountFormat, Counting
from sqlnb.kinds.fitted import Tables, among, feature_name
from sqlnb.kinds.gaussian import number_cells
from sqlnb.kinds.information import Describing, Summary
from sqlnb.kinds.terms import Lookup
from sqlnb.query import nodes
from sqlnb.query.dialect import Dialect
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.spec import NUMERIC, Feature, ModelSpec

# A slice is 10 to at most this power wide, or narrow. Every engine gets such a power exactly.
MOST_TENS = 14
_FEWEST_RANGES, _MOST_RANGES = 4, 32
# The first range starts this far below 0, and the last one ends this far above it.
_END = 1e300
# With fewer rows than this in a class, gathering by rough slices costs more than it saves.
_ROWS_TO_GATHER = 100_000

SLICES = ModelTable(
    "slices",
    "The rows of each class in each slice of three significant digits.",
    ("feature", "value", "class"),
    ("n", "low", "offsets", "squares"),
    "n > 0 AND ABS(low) < 1e308 AND ABS(offsets) < 1e308 AND ABS(squares) < 1e308",
)
RANGES = ModelTable(
    "ranges",
    "Each range in each class: p = (n + alpha) / (the class's rows + alpha x the column's ranges).",
    ("feature", "value", "class"),
    ("low", "high", "n", "p"),
    "low < high AND n >= 0 AND p > 0 AND p <= 1",
    is_grid=True,
)


class RangeLookup(Lookup):
    """A lookup whose key needs the feature's cuts. Without those, `in_ranges` finds the key."""


class _SliceColumns(CountColumns):
    """`offsets` and `squares` sum each number's distance above `low`, and the square of that."""

    def negated(self, counts: Node) -> Node:
        return sql(
            """SELECT feature, value, class, -n AS n, low, -offsets AS offsets, -squares AS squares
               FROM :counts""",
            counts=counts,
        )

    def merge(self, format: CountFormat, parts: Node) -> Node:
        return nodes.template(
            """SELECT parts.fold, parts.feature, parts.value, parts.class, :n AS n,
                 MIN(parts.low) AS low, SUM(parts.offsets) AS offsets, SUM(parts.squares) AS squares
               FROM :parts AS parts GROUP BY parts.fold, parts.feature, parts.value, parts.class
               HAVING SUM(parts.n) <> 0""",
            by_fold=format.by_fold,
            parts=parts,
            n=format.count(sql("SUM(parts.n)")),
        )


class Ranged(Kind):
    """A number as one of some ranges of about equal rows."""

    name = "ranged"
    by = "number"
    families = NUMERIC
    tables = (SLICES, RANGES)
    counts = _SliceColumns(SLICES.keys, others=("low", "offsets", "squares"))
    term = RangeLookup(RANGES.name, "p", ("value",), keys_of)

    def count(self, counting: Counting, features: Sequence[Feature]) -> Node:
        format, dialect, steps = counting.format, counting.format.dialect, counting.steps
        # On DuckDB, a scan for each column takes about two thirds of the time of one unpivot.
        if is_apart := counting.can_scan(len(features)) and not counting.is_exported:
            cells = nodes.stacked([_gathered(counting, each) for each in features])
        else:
            cells = _numbers(counting, features)
        squares = sql("CAST(amount AS DOUBLE) * above * above")
        sliced = nodes.template(
            "kinds/slices.sql",
            by_fold=format.by_fold,
            cells=steps.add("cells", dialect.fence(cells), about="Each column becomes a row."),
            most=nodes.integer(MOST_TENS),
            up=_power_of_ten(counting, sql("-tens")),
            down=_power_of_ten(counting, ref("tens")),
            amounts=nodes.refs(["amount", "spread"] if is_apart else ["amount"]),
            squares=nodes.total([squares, ref("spread")]) if is_apart else squares,
            # Any number within the lowest power of ten that has the narrowest slices would do.
            least=dialect.double(float(f"5e{2 - MOST_TENS}")),
            largest=dialect.double(999 * 10**MOST_TENS),
        )
        return nodes.template(
            "kinds/slice_names.sql",
            by_fold=format.by_fold,
            sliced=steps.add("sliced", sliced),
            written=dialect.as_text(sql("ABS(digits)")),
            zeros=nodes.text("0" * (MOST_TENS + 2)),
            value=dialect.exact(ref("slice_name")),
            n=format.count(sql("SUM(slice_rows)")),
        )

    def estimate(self, table: str, estimating: Estimating, features: Sequence[Feature]) -> Node:
        format, dialect = estimating.format, estimating.format.dialect
        if table == SLICES.name:
            return nodes.select(nodes.refs([*format.fold, *self.counts.names]), estimating.counts)
        return estimating.template(
            "kinds/ranges.sql",
            fewest=nodes.integer(_FEWEST_RANGES),
            most=nodes.integer(_MOST_RANGES),
            cut=dialect.readable(ref("value")),
            name=_range_name(dialect),
            end=dialect.double(_END),
            n=format.count(sql("COALESCE(filled.part_rows, 0)")),
            alpha=dialect.double(estimating.spec.settings.smoothing),
        )

    def describe(self, describing: Describing, features: Sequence[Feature]) -> Summary:
        return describing.likelihoods(describing.model.fitted.tables[RANGES.name], among(features))

    def drift(self, comparing: Comparing, features: Sequence[Feature]) -> Compared:
        counting, dialect = comparing.counting, comparing.counting.format.dialect
        table, steps = comparing.tables[RANGES.name], counting.steps
        carried = [nodes.alias(counting.weight, "amount")]
        cells = steps.add("numbers", number_cells(dialect, counting.rows, carried, features))
        new = sql(
            "SELECT feature, value, SUM(amount) AS n FROM :cells GROUP BY feature, value",
            cells=steps.add("range_cells", in_ranges(cells, table, ["amount"])),
        )
        old = nodes.select(nodes.refs(["feature", "value", "n"]), table, where=[among(features)])
        n = dialect.as_double(ref("n", "counted"))
        value = dialect.readable(ref("value", "counted"))
        return comparing.counts(self.name, old, new, value=value, uses=n, cells=n)

    def moments(self, dialect: Dialect, tables: Tables, features: Sequence[Feature]) -> Node:
        """Return parts that add up to what a Gaussian would have counted of the same rows."""
        return sql(
            """SELECT feature, class, n,
                 CASE WHEN :spread > 1e-12 * squares THEN :spread ELSE 0 END AS centred_sum,
                 low + offsets / :size AS mean
               FROM :slices AS slices WHERE :wanted""",
            spread=sql("squares - offsets / :n * offsets", n=dialect.as_double(ref("n"))),
            size=dialect.as_double(ref("n")),
            slices=tables[SLICES.name],
            wanted=among(features),
        )


def _power_of_ten(counting: Counting, power: Node) -> Node:
    """Return 10 to a power, or 1 if that is less. Fractions such as 0.1 would not be exact."""
    dialect = counting.format.dialect
    if counting.is_exported or not dialect.has_quick_forms:
        return sql("CASE WHEN :n > 0 THEN FLOOR(POWER(1e1, :n) + 0.5e0) ELSE 1 END", n=power)
    powers = [10 ** max(n, 0) for n in range(-MOST_TENS, MOST_TENS + 1)]
    place = sql("CAST(:n + :first AS BIGINT)", n=power, first=nodes.integer(MOST_TENS + 1))
    return dialect.pick_number(place, powers)


def _numbers(counting: Counting, features: Sequence[Feature]) -> Node:
    """Return each `feature`'s numbers `x`, with the class and any fold, and their `amount`."""
    carried = [*counting.group, nodes.alias(counting.weight, "amount")]
    return number_cells(counting.format.dialect, counting.rows, carried, features)


def _gathered(counting: Counting, feature: Feature) -> Node:
    """Return the same for one column, where each `x` stands for numbers with some `spread`.

    Finding a number's slice takes four times as long as counting it. So numbers that repeat, as
    prices do, are counted first. Others are gathered by a rough slice, and go by their mean.
    """
    format, dialect, group = counting.format, counting.format.dialect, counting.group
    used = [*group, counting.weight, counting.rows.cells[feature.column.name].node]
    alone = replace(counting, rows=counting.rows.with_only(used))
    cells = nodes.subquery(_numbers(alone, [feature]), "cells")
    size, name = counting.size or 0, feature_name(dialect, feature)
    rows = format.count(sql("SUM(amount)" if format.weighted else "COUNT(*)"))
    columns = {"amount": ref("amount"), "feature": name, "x": ref("x"), "spread": dialect.double(0)}
    if 4 * counting.distinct.get(feature.column.name, size) * counting.groups < size:
        counted = nodes.named(columns | {"amount": rows})
        return nodes.select([*group, *counted], cells, group=[*group, ref("x")])
    if not dialect.has_quick_forms or size < _ROWS_TO_GATHER * counting.groups:
        return nodes.select([*group, *nodes.named(columns)], cells)
    weight = [dialect.as_double(ref("amount"))] if format.weighted else []
    distance = sql("x - centre")
    query = nodes.template(
        "kinds/rough_slices.sql",
        by_fold=format.by_fold,
        cells=cells,
        feature=name,
        rows=rows,
        first=nodes.product([*weight, distance]),
        second=nodes.product([*weight, distance, distance]),
    )
    return nodes.select([nodes.STAR], counting.steps.add("gathered", query))


def in_ranges(cells: Node, ranges: Node, carried: Sequence[str], *, by_fold: bool = False) -> Node:
    """Return the carried columns and the range's name, for each `feature` and number `x`."""
    return nodes.template(
        """SELECT cells.fold AS fold, :carried, cells.feature AS feature, ends.value AS value
           FROM :cells AS cells
           JOIN (SELECT DISTINCT fold, feature, value, low, high FROM :ranges AS r) AS ends
             ON ends.fold = cells.fold AND ends.feature = cells.feature
           WHERE cells.x >= ends.low AND cells.x < ends.high""",
        by_fold=by_fold,
        carried=nodes.named({name: ref(name, "cells") for name in carried}),
        cells=cells,
        ranges=ranges,
    )


def with_shared_ranges(
    dialect: Dialect, tables: Tables, make: Callable[[str, Node], Node]
) -> Tables:
    """Split each fold's ranges, if any, at the cuts of the others, so that one key serves all."""
    if RANGES.name not in tables:
        return tables
    shared = nodes.template(
        "kinds/shared_ranges.sql",
        by_fold=True,
        ranges=tables[RANGES.name],
        slices=tables[SLICES.name],
        cut=dialect.readable(ref("value", "slices")),
        name=_range_name(dialect),
        end=dialect.double(_END),
    )
    return {**tables, RANGES.name: make("shared_ranges", shared)}


def cuts_query(dialect: Dialect, tables: Tables) -> Node:
    """Return the rows that `with_cuts` takes."""
    return sql(
        "SELECT DISTINCT :feature AS ranged, low FROM :ranges AS r WHERE ABS(low) < 1e100",
        feature=dialect.readable(ref("feature")),
        ranges=tables[RANGES.name],
    )


def with_cuts(spec: ModelSpec, rows: Iterable[Mapping[str, Any]]) -> ModelSpec:
    """Return the spec with these cuts for its ranged features. A stored one has none."""
    cuts = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["low"]):
        cuts[row["ranged"]].append(f"{decimal.Decimal(format(row['low'], '.3g')):f}")
    features = (
        each.with_axes(cuts=tuple(cuts[each.name])) if each.kind == Ranged.name else each
        for each in spec.features
    )
    return replace(spec, features=tuple(features))


def _range_name(dialect: Dialect) -> Node:
    """Return the name that `axes.places_of` gives, from the ends' texts. An open end is NULL."""
    name = sql(
        """CASE WHEN low_cut IS NULL THEN COALESCE('under ' || high_cut, 'any')
                ELSE low_cut || COALESCE(' to ' || high_cut, ' or more') END"""
    )
    return dialect.exact(name)
