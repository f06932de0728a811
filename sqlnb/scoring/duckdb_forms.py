"""The forms that only DuckDB is given: quick lookups, and scoring in bounded memory.

Each gives the same answers as the plain form. Other engines keep to their own limits of memory,
but DuckDB shares the caller's. The times are for 2 million rows of 12 columns and 4 classes on two
cores, unless stated.
"""

import itertools
import math
import operator
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from sqlglot import exp

from sqlnb.kinds import KINDS, by_kind, is_lookup
from sqlnb.kinds.fitted import feature_name
from sqlnb.kinds.terms import Formula, Key, Lookup
from sqlnb.query import keys, nodes
from sqlnb.query.dialect import NARROW, NARROWED
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.query.source import SOURCE, Source
from sqlnb.scoring import model_terms
from sqlnb.scoring.plan import Plan
from sqlnb.scoring.rows import Answers, ScoredRows
from sqlnb.scoring.wide_row import Helper, Row, Term, by_size, or_zero, terms_by_keys
from sqlnb.spec import Feature

Rows = TypeVar("Rows", bound=ScoredRows)

# Each is a fold's index, and a text or None for each key.
_Cells = Sequence[tuple[Any, ...]]

# A double holds e to this power, or to its negative, with room for a sum over the classes.
_LARGEST_POWER = 650
_SPACES = re.compile(
    "[\\t\\n\\f\\r \\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]+"
)
# A keyboard widens the digits, the letters, both, or all that it can.
_WIDENED = [
    {ord(each): ord(each) + 0xFEE0 for each in some}
    for some in (string.digits, string.ascii_letters, string.digits + string.ascii_letters, NARROW)
]
# DuckDB is not sure to make a dictionary for a column of more values.
_VALUES_IN_A_DICTIONARY = 250
_CLASSES_FOR_A_CASE = 4
# With fewer terms than this in all the rows, the sort costs as much as more threads save.
_TERMS_TO_SPLIT = 50_000_000


def can_multiply(plan: Plan) -> bool:
    """Return whether odds can be multiplied without overflow. With no EXP, a quarter is saved."""
    fitted = plan.fitted
    are_lookups = all(map(is_lookup, fitted.spec.scored))
    if plan.style != "lists" or plan.is_labelled or plan.joined or not are_lookups:
        return False
    reach = max(abs(prior or 0) for fold in fitted.log_priors for prior in fold)
    for feature in fitted.spec.scored:
        terms = list(itertools.chain(*plan.constants[feature.name].values()))
        reach += max(terms) - min(terms)
    return reach < _LARGEST_POWER


def is_worth_splitting(rows: ScoredRows) -> bool:
    """Return whether a small table's rows are enough work to share out among the cores.

    They must then be sorted, which would cost more than it saves if they kept every column.
    """
    source, fitted = rows.source, rows.fitted
    terms = (source.rows or 0) * len(fitted.spec.scored) * len(fitted.classes)
    return bool(source.splits) and terms >= _TERMS_TO_SPLIT and not rows.keeps_all


def best_score(row: Row, scores: Sequence[Node]) -> Node:
    """Return the highest of these columns. Of a few, a CASE takes half the time of GREATEST."""
    plan = row.rows.plan
    if plan.style != "lists" or plan.is_labelled or len(scores) > _CLASSES_FOR_A_CASE:
        return row.dialect.greatest(scores)
    branches = [
        (nodes.all_of([sql(":a >= :b", a=own, b=later) for later in scores[at:]]), own)
        for at, own in enumerate(scores[:-1], 1)
    ]
    return nodes.case(branches, scores[-1])


def by_lists(row: Row, features: Sequence[Feature]) -> list[Term]:
    """Return small lookups as lists of constants, indexed by the place of the row's value.

    They need no join, and so no sort to put the rows back in order. That takes half the time.
    """
    dialect, plan = row.dialect, row.rows.plan
    folds = range(1, len(plan.fitted.log_priors) + 1)
    # A column's place is worked out once, though several pairs may look it up.
    places: dict[tuple[object, ...], Helper] = {}
    found = []
    for feature in features:
        form, constants = _form(feature), plan.constants[feature.name]
        keys = form.keys(dialect, row.cells, feature)
        inputs, index, axes = [], row.fold, []
        for at, (axis, key) in enumerate(zip(feature.axes, keys.values(), strict=True), 1):
            values = key.places or sorted({cell[at] for cell in constants}, key=by_size)
            if (which := (replace(axis, name=""), *values)) not in places:
                places[which] = row.helper(f"{key.name}_place", _place(row, key, values))
            inputs.append(places[which])
            axes.append([None, *values])
            index = _within(index, len(values) + 1, places[which].ref)
        assert index is not None
        # A list has an item for every combination of fold and keys. None is an unseen value.
        cells = list(itertools.product(folds, *axes))
        if plan.is_labelled:
            term = _labelled_list(row, feature, cells, index)
        else:
            shown = form.shown(dialect, [key.text for key in keys.values()])
            term = replace(_list_for_each_class(row, feature, cells, index), value=shown)
        found.append(replace(term, inputs=inputs))
    return found


def _list_for_each_class(row: Row, feature: Feature, cells: _Cells, index: Node) -> Term:
    """Return a list for each class after the first, of its terms less the first's."""
    numbers, nothing = row.rows.plan.constants[feature.name], [0.0] * len(row.rows.fitted.classes)
    first, *others = zip(*(numbers.get(cell, nothing) for cell in cells), strict=True)
    lists = [list(map(operator.sub, own, first)) for own in others]
    lists = [list(map(math.exp, own)) for own in lists] if row.in_odds else lists
    seen = row.dialect.pick_number(index, [cell in numbers for cell in cells])
    by_class = [row.dialect.pick_number(index, own) for own in lists]
    return Term(feature.name, [None, *by_class], sql(":x > 0", x=seen))


def _labelled_list(row: Row, feature: Feature, cells: _Cells, index: Node) -> Term:
    """Return one list for a reviewer, with a cell's name on each line beside its terms."""
    dialect, form, lines = row.dialect, _form(feature), []
    numbers, names = terms_by_keys(row, form, feature), row.term_names
    for _, *texts in cells:
        line = [nodes.NULL, *(nodes.integer(0) for _ in names)]
        if own := numbers.get(tuple(texts)):
            line = [nodes.text(" & ".join(texts))]
            line += [dialect.table_number(x, is_first=True) for x in own]
        lines.append(exp.Tuple(expressions=line))
    heading = ", ".join(["value TEXT", *(f"{name} DOUBLE" for name in names)])
    table = nodes.cast(nodes.array(lines), f"STRUCT({heading})[]")
    found = row.helper(feature.name, nodes.call("ARRAY_EXTRACT", table, index))
    value, *by_class = nodes.refs(["value", *names], found.name)
    return Term(feature.name, by_class, nodes.is_known(value), value, found=[found])


def _place(row: Row, key: Key, values: Sequence[str]) -> Node:
    """Return the place of the row's key among the values. A key with an order knows its own."""
    if key.places:
        return sql("COALESCE(:place + 1, 1)", place=key.matcher(values)[0])
    return _position(row, key, values)


def _position(row: Row, key: Key, values: Sequence[str]) -> Node:
    """Return `Dialect.position` of the row's key, in any spelling that counts as the same.

    To fold every cell would take ten times as long as the rest. So only those that miss are folded
    or, in a large table, only the entries of the column's dictionary.
    """
    dialect, source, is_exported = row.dialect, row.rows.source, row.rows.plan.is_labelled
    if (loose := key.loose) is None:
        return dialect.position(*key.matcher(values))
    by_dictionary = source.is_stored_by_dictionary and len(values) <= _VALUES_IN_A_DICTIONARY
    by_dictionary = by_dictionary and isinstance(loose.text, exp.Column)
    places = {text: place for place, text in enumerate(values, 2)}
    spelled = [*places.items(), *((rare, places[x]) for rare, x in loose.spellings if x in places)]
    if not is_exported:
        spelled += [(text.translate(NARROWED), at) for text, at in spelled if not text.isascii()]
    found: dict[str, int] = {}
    for text, place in spelled:
        found.setdefault(_folded(text), place)
    if by_dictionary and not source.is_ascii:
        # DuckDB would narrow each cell, and not each entry, so the full-width forms are listed.
        for (text, place), table in itertools.product(list(found.items()), _WIDENED):
            found.setdefault(text.translate(table), place)
    is_brief = by_dictionary or is_exported
    cell = replace(loose, missing=None).folded(dialect, is_brief=is_brief, respells=False)
    position = dialect.position(
        cell, list(map(nodes.text, found)), short=len(found) * by_dictionary
    )
    if list(found.values()) != list(places.values()):
        own_places = nodes.number(f"'{[1, *found.values()]}'::BIGINT[]")
        position = nodes.call("ARRAY_EXTRACT", own_places, position)
    of_null = places.get(loose.missing, 1) if loose.missing else 1
    if of_null > 1 or not is_brief:
        # Outside a CASE, DuckDB would fold every cell of a column that two lookups share.
        position = nodes.case([(nodes.is_known(loose.text), position)], nodes.integer(of_null))
    return position if is_brief else dialect.position(*key.matcher(values), otherwise=position)


def _folded(text: str) -> str:
    """Return what DuckDB's `folded` gives. It lowers each letter by itself."""
    if not text.isascii():
        text = "".join(each.lower()[0] for each in unicodedata.normalize("NFC", text))
    return _SPACES.sub(" ", text.lower()).strip(" ")


def _within(outer: Node | None, size: int, inner: Node) -> Node:
    if outer is None:
        return inner
    return sql("(:outer - 1) * :size + :inner", outer=outer, size=nodes.integer(size), inner=inner)


def by_bundles(row: Row) -> list[Term]:
    """Return a term for each bundle, from a step that sums every combination of its values.

    A row then finds the sums for all its classes with one join on an integer, which costs about as
    much as one number from a list.

    Against lists, 200,000 rows of 77 classes take 0.33 s and not 0.94 s, and a 10-fold validation
    takes 0.40 s and not 0.57 s.
    """
    dialect, plan, steps = row.dialect, row.rows.plan, row.rows.steps
    folds, members, codes, start = len(plan.fitted.log_priors), [], [], 0
    for bundle in plan.bundles:
        # A code counts through the bundle's places as an odometer does, with the fold last.
        size, stride, digits = plan.combinations(bundle), 1, []
        for feature in bundle:
            values = sorted(value for _, value in plan.constants[feature.name])
            [key] = _form(feature).keys(dialect, row.cells, feature).values()
            digits.append((_position(row, key, values), stride))
            numbers = (start, size, stride, len(values) + 1)
            members.append([feature_name(dialect, feature), *map(nodes.integer, numbers)])
            stride *= len(values) + 1
        if row.fold is not None:
            digits.append((row.fold, size))
        codes.append((bundle[0].name, digits, range(start, start + size * folds)))
        start += size * folds

    lookups = [
        sql(
            "SELECT :fold AS fold_place, class_index, feature, value, term FROM :terms",
            fold=nodes.integer(1) if row.fold is None else ref("fold_index"),
            terms=steps.add("lookup", model_terms.lookup_terms(row.rows.model, _form(f[0]), f)),
        )
        for _, f in by_kind(itertools.chain(*plan.bundles))
    ]
    own = "LIST_EXTRACT(terms, LIST_POSITION(classes, :k)) - first_term"
    classes = range(2, len(plan.fitted.classes) + 1)
    relative = {f"term_{k}": sql(own, k=nodes.integer(k)) for k in classes}
    names = ["feature", "start", "size", "stride", "places"]
    summed = "EXP(COALESCE(SUM(:x), 0))" if row.in_odds else "COALESCE(SUM(:x), 0)"
    query = nodes.template(
        "scoring/bundle_terms.sql",
        terms=steps.add("lookups", nodes.union_all(lookups)),
        relative=nodes.named(relative),
        members=steps.add("members", dialect.rows(names, members)),
        folds=nodes.integer(folds),
        sums=nodes.named({name: sql(summed, x=ref(name)) for name in relative}),
    )
    about = "the summed terms of each combination of values, relative to the first class"
    sums = steps.add("bundles", query, about=about, materialized=True)
    # The priors are cheaper to add to one bundle than to every row.
    return [_bundle_term(row, sums, *each, with_priors=each is codes[0]) for each in codes]


def _bundle_term(
    row: Row,
    sums: Node,
    name: str,
    digits: Sequence[tuple[Node, int]],
    counters: range,
    *,
    with_priors: bool,
) -> Term:
    dialect = row.dialect
    # DuckDB multiplies doubles four times as fast as integers, which it checks for overflow.
    parts = [sql(":place * :n", place=p, n=dialect.double(stride)) for p, stride in digits]
    code = row.helper("code", nodes.cast(nodes.total(parts), "BIGINT"))
    # Places count from 1, so a row's code is never below the sum of the strides.
    least = sum(stride for _, stride in digits)
    names = [f"term_{k}" for k in range(1, len(row.rows.fitted.classes) + 1)]
    columns = [nodes.star("sums", ["counter"])]
    if with_priors:
        columns, combined = [ref("found")], nodes.product if row.in_odds else nodes.total
        of_bundle = row
        if row.fold is not None:
            fold = sql(
                "DIVIDE(codes.counter - :start, :size) + 1",
                start=nodes.integer(counters.start),
                size=nodes.integer(digits[-1][1]),
            )
            of_bundle = replace(row, fold=fold)
        for k, (each, priors) in enumerate(zip(names, row.priors, strict=True)):
            own = [*([ref(each)] if k else []), of_bundle.by_fold(priors)]
            columns.append(nodes.alias(combined(own), each))
    own_rows = sql(
        """SELECT codes.counter + :shift AS code, :columns FROM :codes AS codes(counter)
           LEFT JOIN :sums AS sums ON sums.counter = codes.counter""",
        shift=nodes.integer(least - counters.start),
        columns=columns,
        # Only from a RANGE can DuckDB tell that every row will find a match.
        codes=nodes.call("RANGE", nodes.integer(counters.start), nodes.integer(counters.stop)),
        sums=sums,
    )
    table = row.rows.steps.add("bundle", own_rows)
    # The remainders change nothing, but they tell DuckDB that an array will do for a hash table.
    same = sql(
        ":ours % :bound = :theirs % :bound",
        ours=code.ref,
        theirs=ref("code", table.name),
        bound=nodes.integer(least + len(counters)),
    )
    return Term(
        name,
        [ref(each, table.name) if k or with_priors else None for k, each in enumerate(names)],
        sql(":found > 0", found=ref("found", table.name)),
        inputs=[code],
        joins=[nodes.join(table, [same])],
        has_priors=with_priors,
    )


def _form(feature: Feature) -> Lookup:
    form = KINDS[feature.kind].term
    assert isinstance(form, Lookup)
    return form


def by_vectors(rows: ScoredRows, features: Sequence[Feature], *, with_priors: bool) -> Node:
    """Return the sum of these features' terms, as `row_id`, `class_index`, `term` and `value`.

    Each row joins a list of every class's term for each feature, and the lists are unnested side by
    side. With no GROUP BY of rows and classes, that takes a tenth of the time. The value is NULL if
    no feature added anything.
    """
    dialect, model, cells = rows.dialect, rows.model, rows.once.cells
    joins: list[Node] = []

    def joined(query: Node, found: Mapping[str, Key], names: Iterable[str]) -> dict[str, Node]:
        sides = {fold: (ref(fold), ref(fold, "inputs")) for fold in model.fold}
        sides |= {name: key.joined(dialect, ref(name)) for name, key in found.items()}
        ours = {f"own_{name}": x for name, (x, _) in sides.items()}
        on = {f"own_{name}": x for name, (_, x) in sides.items()}
        lists = {name: _in_class_order(ref(name)) for name in names}
        grouped = nodes.select(
            ours | lists, nodes.subquery(query, "terms"), group=nodes.refs(sides)
        )
        table = rows.steps.add("vectors", grouped, materialized=True)
        joins.append(nodes.left_join(table, on))
        return {name: ref(name, table.name) for name in lists}

    each_class = nodes.select([nodes.STAR], model.classes)
    classes = joined(each_class, {}, ["class_index", "log_prior"])
    terms, known = [_unnest(classes["log_prior"])] if with_priors else [], []
    for feature in features:
        if isinstance(form := KINDS[feature.kind].term, Formula):
            query = model_terms.formula_parameters(model, form, [feature])
            own = Key.of_text("", nodes.text(feature.name))
            lists = joined(query, {"feature": own}, form.parameters)
            needed = [keys.number(dialect, cells[feature.column.name]), *lists.values()]
            term = sql(form.formula, x=needed[0], **{n: _unnest(x) for n, x in lists.items()})
            term = model_terms.scaled(dialect, feature, term)
        else:
            query = model_terms.lookup_terms(model, _form(feature), [feature])
            on = _form(feature).keys(dialect, cells, feature)
            needed = [joined(query, on, ["term"])["term"]]
            term = _unnest(needed[0])
        terms.append(or_zero(term))
        known.append(nodes.all_of([nodes.is_known(each) for each in needed]))
    columns = {
        "row_id": ref("row_id", "inputs"),
        "class_index": _unnest(classes["class_index"]),
        "term": nodes.total(terms),
        "value": dialect.as_text(nodes.case([(nodes.any_of(known), nodes.text(""))])),
    }
    return nodes.select(columns, nodes.alias(rows.once.table, "inputs"), joins=joins)


def _in_class_order(value: Node) -> Node:
    return nodes.call(
        "LIST", exp.Order(this=value, expressions=[nodes.ascending(ref("class_index"))])
    )


def _unnest(items: Node) -> Node:
    return nodes.call("UNNEST", items)


def answers_by_batch(rows: Rows, answer: Callable[[Rows], Answers]) -> Answers:
    """Return the answers of each batch, joined back to all the source's rows."""
    found: list[Answers] = []

    def scored(batch: Rows) -> Node:
        own = answer(batch)
        result, columns = own.carried("answers")
        found.append(result)
        row_id = nodes.alias(ref(batch.source.position or "", SOURCE), "row_id")
        return nodes.select([row_id, *nodes.named(columns)], own.table, joins=own.joins)

    table, (numbered, row_id) = by_batch(rows, "answers", scored), rows.identified
    return replace(
        found[0],
        table=nodes.alias(numbered, SOURCE),
        joins=[rows.join_back(table, "answers")],
        helpers=rows.helpers,
        order=[row_id],
    )


def by_batch(
    rows: Rows, name: str, query_of: Callable[[Rows], Node], *more: Node, size: int | None = None
) -> exp.Table:
    """Add a step with the rows that a query gives for every batch, or for all rows at once.

    A recursive step is the loop, so the result is still one lazy query. Each turn scores the batch
    after the last. The query may use the model's columns, and those of the source that are in
    `more`.
    """
    steps, size = rows.steps, size or rows.plan.batch_rows
    if size is None:
        return steps.add(name, query_of(rows))
    table, row_id = rows.identified
    own_id, own_batch = rows.names.new("nb_id"), rows.names.new("nb_batch")
    cells = [*rows.cells.values(), *filter(None, (rows.fold, rows.label))]
    used = [part for node in more for part in node.find_all(exp.Column)]
    names = dict.fromkeys([*(cell.column.name for cell in cells), *(each.name for each in used)])
    number = sql("DIVIDE(ROW_NUMBER() OVER () - 1, :size)", size=nodes.integer(size))
    ours = nodes.named({own_id: row_id, own_batch: number})
    every = nodes.select(
        [*(nodes.column(each, SOURCE) for each in names), *ours], nodes.alias(table, SOURCE)
    )
    batched = steps.add("batched", every, materialized=True)

    batch, loop = steps.table("batch"), steps.table("turns")
    columns = [*map(rows.source.column, names), *(replace(keys.DOUBLE, name=n.alias) for n in ours)]
    source = Source(batch, columns, rows.source.title, position=own_id)
    query = steps.add("of_batch", query_of(rows.of(source)))
    within = steps.taken_after(batch)

    def turn(number: Node) -> Node:
        # A batch that gives no rows still leaves one, or the loop would end with it.
        found = sql(
            """SELECT this_batch.turn, found.*
               FROM (SELECT DISTINCT :own AS turn FROM :batch) AS this_batch
               LEFT JOIN (SELECT TRUE AS is_found, * FROM :query) AS found ON TRUE""",
            own=ref(own_batch),
            batch=batch,
            query=query,
        )
        # As a plain equality, DuckDB would join by a hash table of all the rows, which can't spill.
        is_due = sql(":own - :n = 0", own=ref(own_batch), n=number)
        chosen = nodes.select([nodes.STAR], batched, where=[is_due])
        first = exp.CTE(this=chosen, alias=nodes.heading(batch.name), materialized=True)
        return exp.Subquery(this=nodes.changed(found, with_=exp.With(expressions=[first, *within])))

    turns = [turn(nodes.integer(0)), turn(sql("(SELECT MAX(turn) + 1 FROM :t)", t=loop))]
    looping = exp.CTE(this=nodes.union_all(turns), alias=nodes.heading(loop.name))
    result = nodes.changed(
        nodes.select([nodes.star("", ["turn", "is_found"])], loop, where=[ref("is_found")]),
        with_=exp.With(expressions=[looping], recursive=True),
    )
    about = f"The rows are scored {size:,} at a time."
    return steps.add(
        name, nodes.select([nodes.STAR], nodes.subquery(result, "looped")), about=about
    )


def sorted_apart(rows: ScoredRows, unsorted: Node, places: Sequence[Node]) -> Node:
    """Return the query's rows in the order of `places`, stored before they are sorted.

    DuckDB runs out of memory if a join that spills to disk feeds a sort that spills too.
    """
    names = {rows.names.new("nb_place"): place for place in places}
    columns = [*unsorted.expressions, *nodes.named(names)]
    table = rows.steps.add(
        "unsorted", nodes.changed(unsorted, expressions=columns), materialized=True
    )
    order = list(map(nodes.ascending, nodes.refs(names)))
    return nodes.select([nodes.star("", list(names))], table, order=order)


def fenced_reasons(rows: ScoredRows, answers: Answers) -> Node:
    """Return the answers' table, stored. Under a sort, its steps would take minutes to plan."""
    ranked = nodes.select([nodes.star(SOURCE)], answers.table)
    return nodes.alias(rows.steps.add("ranked", ranked, materialized=True), SOURCE)
