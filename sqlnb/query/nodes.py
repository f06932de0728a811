"""The only place where a name or a value becomes SQL.

Trees are never changed in place, so they share subtrees freely; a dialect copies a tree once, when
it renders it. `sql` and `template` parse only the package's own text.
"""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import resources
from operator import itemgetter
from typing import Any, LiteralString, TypeGuard

import sqlglot
from sqlglot import exp

Node = exp.Expr
Binding = Node | Sequence[Node]
_Binder = Callable[[Mapping[str, Binding]], Binding]

NULL: Node = exp.Null()
TRUE: Node = exp.Boolean(this=True)
FALSE: Node = exp.Boolean(this=False)
STAR: Node = exp.Star()
# Engines limit the terms of one UNION. None allows fewer than this.
MOST_STACKED = 50

# How tightly each operator binds. A looser one gets parentheses inside a tighter one.
_PRECEDENCE: dict[type[Node], int] = {
    exp.Or: 1,
    exp.And: 2,
    exp.Not: 3,
    **dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE), 4),
    **dict.fromkeys((exp.Is, exp.In, exp.Between, exp.Like), 4),
    exp.DPipe: 5,
    **dict.fromkeys((exp.Add, exp.Sub), 6),
    **dict.fromkeys((exp.Mul, exp.Div, exp.Mod), 7),
    exp.Neg: 8,
    exp.Collate: 9,
}


def name(users_name: str) -> exp.Identifier:
    return exp.Identifier(this=users_name, quoted=True)


def own(our_name: str) -> exp.Identifier:
    """Return a name that sqlnb chose, which needs no quotes."""
    return exp.Identifier(this=our_name, quoted=False)


def column(users_name: str, table: str = "") -> Node:
    return exp.Column(this=name(users_name), table=own(table) if table else None)


def ref(our_name: str, table: str = "") -> Node:
    return exp.Column(this=own(our_name), table=own(table) if table else None)


def refs(our_names: Iterable[str], table: str = "") -> list[Node]:
    return [ref(each, table) for each in our_names]


def star(table: str = "", without: Sequence[str] = ()) -> Node:
    everything = exp.Star(except_=refs(without))
    return exp.Column(this=everything, table=own(table)) if table else everything


def table(*parts: str) -> exp.Table:
    """Return a table by its catalog, schema and name, or by the last one or two of them."""
    return exp.Table(**dict(zip(("this", "db", "catalog"), map(name, parts[::-1]), strict=False)))


def alias(node: Node, new_name: str | exp.Identifier) -> Node:
    """Return a column or table under one of our names or, given `name(...)`, under a user's."""
    identifier = own(new_name) if isinstance(new_name, str) else new_name
    if isinstance(node, exp.Table | exp.Subquery):
        return changed(node, alias=exp.TableAlias(this=identifier))
    return exp.Alias(this=node, alias=identifier)


def named(columns: Mapping[str, Node]) -> list[Node]:
    return [alias(node, our_name) for our_name, node in columns.items()]


def text(value: str) -> Node:
    return exp.Literal(this=value, is_string=True)


def integer(value: int) -> Node:
    return exp.Literal(this=str(value), is_string=False)


def double(value: float) -> Node:
    """Return a double with every digit and an exponent, or most engines would read a decimal."""
    digits = repr(float(value))
    return exp.Literal(this=digits if "e" in digits else digits + "e0", is_string=False)


def number(digits: str) -> Node:
    """Return a number that is written just as we have spelled it."""
    return exp.Literal(this=digits, is_string=False)


def cast(node: Node, type_name: str) -> Node:
    # The type is copied, because sqlglot may change it while it writes it for a dialect.
    return exp.Cast(this=node, to=rewrite(_data_type(type_name), lambda part: part))


def casts_to(node: Node | None, *type_names: str) -> TypeGuard[exp.Cast]:
    """Return whether it casts to one of these `exp.DType`s, sooner than sqlglot's own test."""
    return isinstance(node, exp.Cast) and node.to.this.name in type_names


def enum(members: Iterable[str]) -> Node:
    return exp.DataType(this=exp.DType.ENUM, expressions=[text(each) for each in members])


def call(function: LiteralString, *arguments: Node) -> Node:
    """Return a function that is written as given, with no translation."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def array(items: Iterable[Node]) -> Node:
    return exp.Array(expressions=list(items))


def function_of(parameters: Sequence[str], body: Node) -> Node:
    return exp.Lambda(this=body, expressions=[own(each) for each in parameters])


def collated(value: Node, collation: Node) -> Node:
    return exp.Collate(this=_operand(value, exp.Collate), expression=collation)


def case(
    branches: Iterable[tuple[Node, Node]], default: Node | None = None, on: Node | None = None
) -> Node:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    if not ifs:
        return NULL if default is None else default
    return exp.Case(this=on, ifs=ifs, default=default)


def equal(one: Node, other: Node) -> Node:
    return sql(":a = :b", a=one, b=other)


def same(our_names: Iterable[str], one: str, other: str) -> Node:
    """Return the condition that two tables agree in these columns."""
    return all_of([equal(ref(each, one), ref(each, other)) for each in our_names])


def is_known(value: Node) -> Node:
    return sql(":x IS NOT NULL", x=value)


def total(terms: Sequence[Node]) -> Node:
    return _balanced(exp.Add, terms) if terms else integer(0)


def product(factors: Sequence[Node]) -> Node:
    return _balanced(exp.Mul, factors)


def all_of(conditions: Sequence[Node]) -> Node:
    return _balanced(exp.And, conditions) if conditions else TRUE


def any_of(conditions: Sequence[Node]) -> Node:
    return _balanced(exp.Or, conditions) if conditions else FALSE


def joined(texts: Sequence[Node]) -> Node:
    return _balanced(exp.DPipe, texts)


def _balanced(operator: type[Node], operands: Sequence[Node]) -> Node:
    """Return the operands in a chain. A long one is halved, as engines plan a deep one slowly."""
    parts: Sequence[Node]
    if len(operands) > 16:
        half = len(operands) // 2
        parts = [exp.Paren(this=_balanced(operator, p)) for p in (operands[:half], operands[half:])]
    else:
        parts = [_operand(each, operator) for each in operands] if operands[1:] else operands
    return functools.reduce(lambda left, right: operator(this=left, expression=right), parts)


def ascending(node: Node) -> Node:
    # Spelled out, because DuckDB's default_order setting may say otherwise.
    return exp.Ordered(this=node, desc=False, nulls_first=False)


def descending(node: Node) -> Node:
    return exp.Ordered(this=node, desc=True, nulls_first=False)


def row_number(within: Sequence[Node], order: Sequence[Node]) -> Node:
    ordering = exp.Order(expressions=list(order))
    return exp.Window(this=exp.RowNumber(), partition_by=list(within), order=ordering, over="OVER")


def join(other: Node, on: Sequence[Node] = (), *, left: bool = False) -> Node:
    if not on:
        return exp.Join(this=other, kind="CROSS")
    return exp.Join(this=other, on=all_of(on), side="LEFT" if left else None)


def left_join(step: exp.Table, on: Mapping[str, Node]) -> Node:
    """Return a join of a step, where each of its columns in `on` equals that value."""
    return join(step, [equal(ref(name, step.name), x) for name, x in on.items()], left=True)


def select(
    columns: Sequence[Node] | Mapping[str, Node],
    source: Node | None = None,
    *,
    joins: Sequence[Node] = (),
    where: Sequence[Node] = (),
    group: Sequence[Node] = (),
    having: Sequence[Node] = (),
    order: Sequence[Node] = (),
    limit: int | None = None,
) -> Node:
    """Return a query. The keys of a mapping name its columns."""
    return exp.Select(
        expressions=named(columns) if isinstance(columns, Mapping) else list(columns),
        from_=None if source is None else exp.From(this=source),
        joins=list(joins),
        where=exp.Where(this=all_of(where)) if where else None,
        group=exp.Group(expressions=list(group)) if group else None,
        having=exp.Having(this=all_of(having)) if having else None,
        order=exp.Order(expressions=list(order)) if order else None,
        limit=None if limit is None else exp.Limit(expression=integer(limit)),
    )


def values(rows: Iterable[Sequence[Node]], our_name: str, columns: Sequence[str] = ()) -> Node:
    tuples = [exp.Tuple(expressions=list(row)) for row in rows]
    return exp.Values(expressions=tuples, alias=heading(our_name, columns))


def heading(our_name: str, columns: Sequence[str] = ()) -> Node:
    """Return the name of a table in a FROM, and of its columns."""
    return exp.TableAlias(this=own(our_name), columns=[own(each) for each in columns])


def subquery(query: Node, our_name: str) -> Node:
    return alias(exp.Subquery(this=query), our_name)


def union_all(queries: Sequence[Node]) -> Node:
    return functools.reduce(
        lambda left, right: exp.Union(this=left, expression=right, distinct=False), queries
    )


def stacked(queries: Sequence[Node]) -> Node:
    """Return a UNION ALL of any length. A long one is nested."""
    most = MOST_STACKED
    if len(queries) <= most:
        return union_all(queries)
    groups = [union_all(queries[start : start + most]) for start in range(0, len(queries), most)]
    return stacked([select([STAR], subquery(group, "stacked")) for group in groups])


def changed(node: Node, **arguments: Any) -> Node:
    """Return the same node with some arguments replaced."""
    result = type(node)(**{**node.args, **arguments})
    result.comments = node.comments
    return result


def rewrite(node: Node, change: Callable[[Node], Binding], shared: Collection[type] = ()) -> Node:
    """Return a copy in which `change` has seen each node, leaves first.

    A sequence is spliced in. Nodes of the `shared` types are neither copied nor seen.
    """
    result = _rewritten(node, change, shared)
    assert isinstance(result, Node)
    return result


def _rewritten(node: Node, change: Callable[[Node], Binding], shared: Collection[type]) -> Binding:
    # Every node of every statement passes through here, so plain values are let by at once.
    arguments: dict[str, Any] = {}
    for key, value in node.args.items():
        kind = type(value)
        if kind is str or kind is bool or kind in shared:
            arguments[key] = value
        elif kind is list:
            arguments[key] = _spliced(
                [
                    _rewritten(x, change, shared)
                    if type(x) not in shared and isinstance(x, Node)
                    else x
                    for x in value
                ]
            )
        elif isinstance(value, Node):
            arguments[key] = _rewritten(value, change, shared)
        elif value is not None:
            arguments[key] = value
    copy = type(node)(**arguments)
    copy.comments = node.comments
    return change(copy)


def _spliced(items: list[Any]) -> list[Any]:
    if list not in (kinds := set(map(type, items))) and tuple not in kinds:
        return items
    return [part for item in items for part in (item if type(item) in (list, tuple) else [item])]


def tables_in(node: Node) -> list[exp.Table]:
    """Return the same as sqlglot's `find_all`, in a third of the time."""
    found: list[exp.Table] = []
    waiting: list[Any] = [node]
    for each in waiting:
        kind = type(each)
        if kind is exp.Table:
            found.append(each)
        if kind is list:
            waiting += each
        elif kind is not exp.Column and kind is not exp.Literal and isinstance(each, Node):
            waiting += each.args.values()
    return found


def sql(fragment: LiteralString, /, **bindings: Binding) -> Node:
    """Return our own SQL, with each `:placeholder` replaced by a node."""
    return _bound(_binder(_parse, fragment), bindings)


def native(translator: str, fragment: LiteralString, /, **bindings: Binding) -> Node:
    """Return the same, for SQL that only one of sqlglot's dialects reads."""
    return _bound(_binder(_parse, fragment, translator), bindings)


def template(text: LiteralString, /, *, by_fold: bool = False, **bindings: Binding) -> Node:
    """Return a query of ours, or the path of a .sql file in this package, bound as `sql` binds.

    A template may have a column `fold`, so that it serves all folds of a cross-validation at once.
    That column is taken out unless `by_fold` is true.
    """
    return _bound(_binder(_template, text, by_fold), bindings)


def _bound(binder: _Binder, bindings: Mapping[str, Binding]) -> Node:
    result = binder(bindings)
    assert isinstance(result, Node)
    return result


@functools.cache
def _binder(read: Callable[..., Node], *text: object) -> _Binder:
    tree = read(*text)
    # The root is always new, as a caller may give it a comment.
    return _binder_of(tree) or (lambda _: changed(tree))


def _binder_of(node: object) -> _Binder | None:
    """Return what builds the node anew with its placeholders filled.

    One that has none is shared.
    """
    if isinstance(node, exp.Placeholder):
        return itemgetter(node.name.removesuffix("_"))
    if isinstance(node, list):
        items = [(item, _binder_of(item)) for item in node]
        if not any(binder for _, binder in items):
            return None
        return lambda given: _spliced([binder(given) if binder else x for x, binder in items])
    if not isinstance(node, Node):
        return None
    binders = {key: binder for key, value in node.args.items() if (binder := _binder_of(value))}
    if not binders:
        return None
    kind, own = type(node), {key: value for key, value in node.args.items() if value is not None}
    sides = [side for side in ("this", "expression") if side in binders and kind in _PRECEDENCE]

    def bind(given: Mapping[str, Binding]) -> Node:
        arguments = own.copy()
        for key, binder in binders.items():
            arguments[key] = binder(given)
        for side in sides:
            arguments[side] = _operand(arguments[side], kind, on_left=side == "this")
        if kind is exp.Table and isinstance(inner := arguments["this"], exp.Table | exp.Subquery):
            return changed(inner, alias=arguments.get("alias") or inner.args.get("alias"))
        result = kind(**arguments)
        result.comments = node.comments
        return result

    return bind


def _operand(node: Node, operator: type[Node], on_left: bool = True) -> Node:
    inner, outer = _PRECEDENCE.get(type(node), 10), _PRECEDENCE[operator]
    is_negative = isinstance(node, exp.Literal) and not node.is_string and node.name[0] == "-"
    chains = on_left and inner != _PRECEDENCE[exp.EQ]
    # Two minus signs together would start a comment.
    if inner < outer or (inner == outer and not chains) or (is_negative and operator is exp.Neg):
        return exp.Paren(this=node)
    return node


@functools.cache
def _data_type(type_name: str) -> Node:
    return exp.DataType.build(type_name, dialect="duckdb")


@functools.cache
def _parse(fragment: str, translator: str | None = None) -> Node:
    # With an underscore after it, a placeholder may be named like a keyword.
    tree = sqlglot.parse_one(re.sub(r":([a-z]\w*)", r":\1_", fragment), read=translator)
    # We cast our own operands, so a translation must add no casts or NULLIFs to a division.
    for division in tree.find_all(exp.Div):
        division.set("typed", True)
        division.set("safe", False)
    # NULLs go last, as in `ascending`, until a dialect puts them where its engine does.
    for ordered in tree.find_all(exp.Ordered):
        ordered.set("nulls_first", False)
    return tree


@functools.cache
def _template(text: str, by_fold: bool) -> Node:
    if not by_fold:
        return rewrite(_template(text, True), _without_fold)
    if text.endswith(".sql"):
        text = resources.files("sqlnb").joinpath(text).read_text(encoding="utf-8")
    return _parse(text)


def _without_fold(node: Node) -> Binding:
    """Drop the columns `fold` and `fold_index`, and whatever is left with nothing to work on."""
    if isinstance(node, exp.Column) and node.name in ("fold", "fold_index"):
        return []
    if isinstance(node, exp.And) and [] in (node.this, node.expression):
        return node.expression if node.this == [] else node.this  # type: ignore[no-any-return]
    if isinstance(node, exp.EQ | exp.Alias | exp.Ordered | exp.Where) and node.this == []:
        return []
    if isinstance(node, exp.Group | exp.Order) and not node.expressions:
        return []
    if isinstance(node, exp.Join) and node.args.get("on") == []:
        return join(node.this)
    return node
