"""The SQL of derived columns. No related row counts unless its time is before the cut-off."""

import datetime
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlnb.errors import SqlnbError, UsageError, quoted
from sqlnb.query import keys, nodes
from sqlnb.query.dialect import Dialect
from sqlnb.query.keys import Cell
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.query.source import SOURCE, Source
from sqlnb.query.steps import Names, Steps
from sqlnb.spec import NUMERIC, Aggregate, Column, Derived, Link, Part

_TIMESTAMP = Column("", "timestamp", "TIMESTAMP")
# With no related rows, these are 0, and any other is unknown.
_TOTALS = ("count", "periods", "distinct", "sum")
_RATIO_DECIMALS = 3


def cutoff_of(
    dialect: Dialect, rows: Source, derived: Derived | None, as_of: str | None
) -> Cell | None:
    """Return each row's cut-off: the column or time of `as_of`, or else the training column."""
    time = derived.time if derived else None
    if derived is None or time is None:
        if as_of is not None:
            raise UsageError("--as-of needs a --related table with time=COL.")
        return None
    name, usual = as_of or (derived.as_of.name if derived.as_of else None), derived.as_of
    wanted = "a number" if time.family in NUMERIC else "a time such as 2027-01-01"
    if name is not None and not rows.fitting(name) and (constant := _time(dialect, name, time)):
        return constant
    if name is not None and not rows.described:
        column = replace(usual or time, name=name)
        return _as_time(dialect, Cell(nodes.column(name, SOURCE), column))
    if name is None or not rows.fitting(name):
        lack = f"There is no column {quoted(name)} in {rows.title}. " if name else ""
        raise UsageError(f"{lack}Related rows need a cut-off: give --as-of a column, or {wanted}.")
    cell = rows.cell(name)
    if (cell.column.family in NUMERIC) != (time.family in NUMERIC):
        raise SqlnbError(
            f"The cut-off {quoted(cell.column.name)} is {cell.column.type}, and the related rows' "
            f"{quoted(time.name)} is {time.type}. Give --as-of another column, or {wanted}."
        )
    return _as_time(dialect, cell)


def _time(dialect: Dialect, text: str, like: Column) -> Cell | None:
    """Return a constant time, which has no column's name, or None if the text is not one."""
    date = Column("", "date", "DATE")
    if text.lower() == "today" and like.family not in NUMERIC:
        return Cell(exp.CurrentDate(), date)
    try:
        if like.family in NUMERIC:
            number = nodes.integer(int(text)) if text.isdecimal() else dialect.double(float(text))
            return Cell(number, keys.DOUBLE) if math.isfinite(float(text)) else None
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    if moment.tzinfo:
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    if moment.time() == datetime.time():
        return Cell(keys.literal(dialect, str(moment.date()), date), date)
    return Cell(keys.literal(dialect, moment.isoformat(" "), _TIMESTAMP), _TIMESTAMP)


def _as_time(dialect: Dialect, cell: Cell) -> Cell:
    """Return a number or a date as it is, and any other time as a timestamp in UTC."""
    stamp = replace(_TIMESTAMP, name=cell.column.name)
    if cell.column.family == "text":
        return Cell(dialect.parsed(dialect.as_text(cell.node), "TIMESTAMP"), stamp)
    return Cell(dialect.in_utc(cell.node), stamp) if cell.column.type == keys.ZONED else cell


def with_derived(
    dialect: Dialect,
    rows: Source,
    derived: Derived,
    cutoff: Cell | None,
    tables: Mapping[str, Source],
) -> Source:
    """Return the rows with the derived columns after their own. `tables` are the related ones."""
    own = [column for column in rows.columns if column.name not in derived.names]
    query = derived_query(dialect, replace(rows, columns=own), derived, cutoff, tables)
    return replace(
        rows.through(query, "with_features"),
        columns=[*own, *derived.columns],
        repeatable=rows.repeatable and not derived.links,
        has_dictionaries=False,
        derived=derived,
    )


def derived_query(
    dialect: Dialect,
    rows: Source,
    derived: Derived,
    cutoff: Cell | None,
    tables: Mapping[str, Source],
) -> Node:
    """Return a query of the rows, in their order, and of the derived columns."""
    steps, order = Steps(rows.table, *(each.table for each in tables.values())), []
    own = [rows.cell(each.name).node for each in rows.columns]
    own = own if rows.described else [nodes.star(SOURCE)]
    links = [link for link in derived.links if link.aggregates]
    if links and (dialect.keeps_order or (rows.described and not rows.repeatable)):
        place = Names(each.name for each in rows.columns).new("nb_main_place")
        order = [nodes.ascending(ref(place, SOURCE))] if dialect.keeps_order else []
        numbers = [nodes.alias(sql("ROW_NUMBER() OVER ()"), place)] if order else []
        main = nodes.select([*own, *numbers], rows.aliased)
        rows = replace(rows, table=steps.add("main_rows", main, materialized=True))
        own = own if rows.described else [nodes.star(SOURCE, [place])]
    cells = {part.name: _part(dialect, rows, part) for part in derived.parts}
    joins = []
    for link in links:
        past = Past(dialect, steps, rows, link, tables[link.table], cutoff)
        for split, members in itertools.groupby(
            sorted(link.aggregates, key=lambda each: each.split.name if each.split else ""),
            lambda each: each.split,
        ):
            more, values = past.aggregated(split, list(members))
            joins += more
            cells |= values
    added = [nodes.alias(cells[name], nodes.name(name)) for name in derived.names]
    return steps.finish(nodes.select([*own, *added], rows.aliased, joins=joins, order=order))


def json_text(dialect: Dialect, cell: Cell) -> Node:
    """Return a JSON or STRUCT cell as the text of a JSON document."""
    is_json = cell.column.family == "text"
    return dialect.nested_text(cell.node) if is_json else dialect.json(cell.node)


def _part(dialect: Dialect, rows: Source, part: Part) -> Node:
    cell = rows.cell(part.column.name, "The model needs a column.")
    document = cell.node if cell.column.family == "text" else json_text(dialect, cell)
    text = dialect.json_value(document, part.path)
    return keys.number(dialect, Cell(text, keys.TEXT)) if part.is_number else text


class Past:
    """The steps that join one related table to the main rows, and sum up what came before."""

    def __init__(
        self,
        dialect: Dialect,
        steps: Steps,
        rows: Source,
        link: Link,
        table: Source,
        cutoff: Cell | None,
    ) -> None:
        self.dialect, self.steps, self.link, self.table = dialect, steps, link, table
        self.cutoff = cutoff if link.time else None
        # A main row is known by its keys and its cut-off, unless all rows have the same cut-off.
        self.ours = {f"nb_key_{n}": rows.cell(c.name).node for n, c in enumerate(link.ours, 1)}
        if self.cutoff and self.cutoff.column.name:
            self.ours["nb_cutoff"] = self.cutoff.node
        self.is_unchecked = not rows.described and "nb_cutoff" in self.ours
        # To compare with peers takes the rows of every key in their group.
        is_relative = any(each.is_relative for each in link.aggregates)
        pairs = zip(self.ours, link.ours, strict=False)
        free = [name for name, column in pairs if is_relative and column.name not in link.peers]
        self.given = {name: node for name, node in self.ours.items() if name not in free}
        distinct = nodes.changed(
            nodes.select(nodes.named(self.given), rows.aliased), distinct=exp.Distinct()
        )
        self.stem = link.table.rpartition(".")[2]
        self.wanted = steps.add(f"{self.stem}_wanted", distinct)

    def rows(self, columns: Mapping[str, Node]) -> Node:
        """Return the related rows that count, with these columns, and `nb_time` and `nb_age`."""
        link, table = self.link, self.table
        theirs = dict(zip(self.ours, (table.cell(c.name).node for c in link.theirs), strict=False))
        given = {name: ref(name, "wanted") for name in self.given}
        same = [nodes.equal(theirs[name], given[name]) for name in theirs if name in given]
        counts = [nodes.is_known(theirs[name]) for name in theirs if name not in given]
        columns = {**theirs, **given, **columns}
        if link.time and self.cutoff:
            time = _as_time(self.dialect, table.cell(link.time.name, "--related:"))
            own = ref("nb_cutoff", "wanted") if "nb_cutoff" in self.ours else self.cutoff.node
            cutoff = Cell(own, self.cutoff.column)
            counts.append(self._is_before(time, cutoff))
            columns |= {"nb_time": time.node, "nb_age": self._age(time, cutoff)}
        join = nodes.join(nodes.alias(self.wanted, "wanted"), same)
        return nodes.select(nodes.named(columns), table.aliased, joins=[join], where=counts)

    def _is_before(self, time: Cell, cutoff: Cell) -> Node:
        limit = cutoff.node
        if time.column.family == "date" != cutoff.column.family:
            # A row of the cut-off's own day may be from later on that day.
            limit = nodes.cast(limit, "DATE")
        elif time.column.family == "timestamp" != cutoff.column.family:
            limit = self.dialect.midnight(limit)
        return sql(":time < :limit", time=time.node, limit=limit)

    def _age(self, time: Cell, cutoff: Cell) -> Node:
        """Return how many days, hours or numbers lie between the two, by the calendar."""
        if time.column.family in NUMERIC:
            return sql(":a - :b", a=self.dialect.as_double(cutoff.node), b=time.node)
        now, then = (
            each.node if each.column.family == "date" else nodes.cast(each.node, "DATE")
            for each in (cutoff, time)
        )
        days = exp.DateDiff(this=now, expression=then, unit=exp.Var(this="DAY"))
        if self.link.unit == "days":
            return days
        # The key of a midnight has no time, so one is put after it.
        now, then = (
            sql(
                "CAST(SUBSTRING(:text || ' 00', 12, 2) AS INTEGER)",
                text=self.dialect.readable(keys.shown(self.dialect, each)),
            )
            for each in (cutoff, time)
        )
        return sql(":days * 24 + :now - :then", days=days, now=now, then=then)

    def aggregated(
        self, split: Column | None, aggregates: Sequence[Aggregate]
    ) -> tuple[list[Node], dict[str, Node]]:
        """Return joins that bring these aggregates to the main rows, and each one's value."""
        steps, names = self.steps, Names(self.ours)
        stem = self.stem if split is None else f"{self.stem}_by_{split.name}"
        read = {each.column.name: each.column for each in aggregates if each.column}
        inputs = {name: names.new(f"r_{name}") for name in read}
        columns = {inputs[name]: self._value(column) for name, column in read.items()}
        group, only = list(self.ours), []
        if split is not None:
            columns["nb_part"], group = self._value(split), [*group, "nb_part"]
            parts = [self._constant(split, key) for key in dict.fromkeys(a.key for a in aggregates)]
            only = [sql("nb_part IN (:parts)", parts=parts)]
        about = "Only rows from before the cut-off." if self.cutoff else ""
        past = steps.add(f"{stem}_rows", self.rows(columns), about=about, materialized=False)

        # In a long table, one figure serves every parameter, until they are spread into columns.
        def figure(each: Aggregate) -> Aggregate:
            return replace(each, name="", key="" if split else each.key, is_relative=False)

        figures = {figure(each): each for each in aggregates}
        named = {
            key: names.new(f"a_{each.name if not split else _stem(each)}")
            for key, each in figures.items()
        }
        lasts = {named[key]: each for key, each in figures.items() if each.how == "last"}
        sums = {
            named[key]: self._figure(each, ref(inputs[each.column.name]) if each.column else None)
            for key, each in figures.items()
            if each.how != "last"
        }
        latest = {"nb_latest": sql("MAX(nb_time)")} if lasts else {}
        selected = [*nodes.refs(group), *nodes.named(sums | latest)]
        table = steps.add(
            f"{stem}_totals", nodes.select(selected, past, where=only, group=nodes.refs(group))
        )
        if lasts:
            table = self._with_lasts(stem, table, past, group, list(sums), lasts, inputs)
        found = {each.name: named[figure(each)] for each in aggregates}
        if split is not None:
            spread = {names.new(f"a_{each.name}"): each for each in aggregates}
            picks = {
                name: sql(
                    "MAX(CASE WHEN nb_part = :part THEN :x END)",
                    part=self._constant(split, each.key),
                    x=ref(found[each.name]),
                )
                for name, each in spread.items()
            }
            own = nodes.refs(self.ours)
            table = steps.add(
                f"{stem}_spread", nodes.select([*own, *nodes.named(picks)], table, group=own)
            )
            found = {each.name: name for name, each in spread.items()}
        joins = [nodes.left_join(table, self.ours)]
        values = {a.name: self._finished(a, ref(found[a.name], table.name)) for a in aggregates}
        if relative := [each.name for each in aggregates if each.is_relative]:
            usual = {
                found[name]: sql("AVG(ABS(:x))", x=self.dialect.as_double(ref(found[name])))
                for name in relative
            }
            shared = nodes.refs(self.given)
            query = nodes.select([*shared, *nodes.named(usual)], table, group=shared)
            peers = steps.add(f"{stem}_peers", query, about="The mean of those that have a figure.")
            joins.append(nodes.left_join(peers, self.given))
            for name in relative:
                ratio = sql(":x / NULLIF(:y, 0)", x=values[name], y=ref(found[name], peers.name))
                values[name] = self._rounded(ratio, _RATIO_DECIMALS)
        return joins, values

    def _with_lasts(
        self,
        stem: str,
        totals: Node,
        past: Node,
        group: Sequence[str],
        sums: Sequence[str],
        lasts: Mapping[str, Aggregate],
        inputs: Mapping[str, str],
    ) -> exp.Table:
        columns = {name: ref(name, "totals") for name in group}
        columns |= {name: sql("MAX(:x)", x=ref(name, "totals")) for name in sums}
        for name, each in lasts.items():
            assert each.column is not None
            value = ref(inputs[each.column.name], "latest")
            columns[name] = sql("MIN(:x)" if each.is_text else "AVG(:x)", x=value)
        same = [nodes.equal(ref(name, "latest"), ref(name, "totals")) for name in group]
        query = nodes.select(
            nodes.named(columns),
            nodes.alias(totals, "totals"),
            joins=[
                nodes.join(
                    nodes.alias(past, "latest"), [*same, sql("latest.nb_time = totals.nb_latest")]
                )
            ],
            group=nodes.refs(group, "totals"),
        )
        about = "If several rows are the last, their mean or their first text."
        return self.steps.add(f"{stem}_with_last", query, about=about)

    def _value(self, column: Column) -> Node:
        cell = self.table.cell(column.name, "The model needs a related column.")
        if column.family in NUMERIC:
            return keys.number(self.dialect, cell)
        return keys.key(self.dialect, cell, column)

    def _constant(self, column: Column, key: str) -> Node:
        if column.family in NUMERIC:
            return self.dialect.double(float(key))
        return self.dialect.key_text(key)

    def _figure(self, each: Aggregate, value: Node | None) -> Node:
        x = {"count": nodes.integer(1), "periods": sql("FLOOR(nb_age)")}.get(each.how, value)
        if each.how == "share" and each.column and value:
            is_it = nodes.equal(value, self._constant(each.column, each.key))
            x = nodes.case([(is_it, self.dialect.double(1))], self.dialect.double(0))
        x = ref("nb_age") if x is None else x
        if each.window:
            x = nodes.case([(sql("nb_age <= :most", most=nodes.number(f"{each.window:.15g}")), x)])
        match each.how:
            case "count":
                return sql("COUNT(:x)", x=x) if each.window else sql("COUNT(*)")
            case "periods" | "distinct":
                return sql("COUNT(DISTINCT :x)", x=x)
            case "sum":
                return sql("SUM(:x)", x=x)
            case "mean" | "share":
                return sql("AVG(:x)", x=x)
            case "highest" | "since_first":
                return sql("MAX(:x)", x=x)
            case _:
                return sql("MIN(:x)", x=x)

    def _finished(self, each: Aggregate, value: Node) -> Node:
        if each.is_text:
            return self.dialect.readable(value)
        if each.how in ("sum", "mean", "share", "last"):
            value = self._rounded(value, each.decimals)
        else:
            value = self.dialect.as_double(value)
        if each.how not in _TOTALS:
            return value
        total = sql("COALESCE(:x, 0)", x=value)
        # An export can't refuse a row with no cut-off, but need not say that it has no past.
        has_cutoff = nodes.is_known(self.ours.get("nb_cutoff", nodes.NULL))
        return nodes.case([(has_cutoff, total)]) if self.is_unchecked else total

    def _rounded(self, value: Node, decimals: int) -> Node:
        """Round a figure, or the order in which a sum was added could move it to another range."""
        scale = self.dialect.double(10.0**decimals)
        return sql("FLOOR(:x * :scale + 0.5e0) / :scale", x=value, scale=scale)


def _stem(each: Aggregate) -> str:
    window = f"{each.window:g}" if each.window else ""
    return f"{each.how} {each.column.name if each.column else ''} {window}"
