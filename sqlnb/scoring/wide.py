"""The wide plan: each class is a column, and the terms are added up and ranked within the row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlnb.kinds import by_kind
from sqlnb.kinds.terms import Formula, Lookup, WordSum
from sqlnb.query import keys, nodes
from sqlnb.query.keys import Cell
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.query.source import SOURCE
from sqlnb.scoring import duckdb_forms, export_forms, points, reasons
from sqlnb.scoring.requests import Wanted, extra_cost
from sqlnb.scoring.rows import ABSENT, TIE, Answers, ScoredRows
from sqlnb.scoring.wide_forms import by_case, by_formula, by_join, by_words
from sqlnb.scoring.wide_row import Row, Term, best_other, first_best, first_from
from sqlnb.spec import Feature


@dataclass(frozen=True)
class _Sums:
    """Each class's score, as columns of a row."""

    row: Row
    by_class: Sequence[Node]
    # These are only there if `Wanted` asks for evidence, reasons or points.
    has_evidence: Node
    terms: Sequence[Term]
    points: Node


def _first_row(rows: ScoredRows, *, alone: bool, ordered: bool = False) -> Row:
    """Return the source's rows or, if `alone`, `rows.once`, whose answers must be joined back."""
    fold = rows.fold
    if alone:
        row = Row(rows, rows.once.table, rows.once.cells, ref("row_id", SOURCE))
        fold = fold and Cell(ref("fold", SOURCE), fold.column)
    elif rows.plan.worded:
        table, row_id = rows.identified
        row = Row(rows, table, rows.cells, row_id, helpers=tuple(rows.helpers))
    elif ordered and (
        rows.plan.joins or rows.plan.style == "rows" or duckdb_forms.is_worth_splitting(rows)
    ):
        table, name = rows.in_order()
        row = Row(rows, table, rows.cells, ref(name, SOURCE), helpers=(name,))
    else:
        row = Row(rows, rows.source.table, rows.cells)
    if fold is None:
        return row
    place = row.helper("fold", rows.fold_place(fold))
    return replace(row.step("folds", [place]), fold=place.ref)


def _terms_of(row: Row) -> tuple[Row, list[Term]]:
    """Return the row with the inputs that the features need, and each feature's term."""
    plan, written = row.rows.plan, list[tuple[Feature, Lookup]]()
    bundled = {feature.name for bundle in plan.bundles for feature in bundle}
    terms = duckdb_forms.by_bundles(row) if bundled else []
    for kind, features in by_kind(f for f in plan.fitted.spec.scored if f.name not in bundled):
        # A formula or a sum over words that has no constants never adds anything.
        known = [feature for feature in features if feature.name in plan.constants]
        match form := kind.term:
            case Lookup():
                terms += [by_join(row, form, f) for f in features if f.name not in plan.constants]
                written += [(feature, form) for feature in known]
            case Formula():
                terms += _formulas(row, form, known)
            case WordSum():
                terms += [by_words(row, form, feature) for feature in known]
    match plan.style:
        case "rows":
            terms += export_forms.by_rows(row, written)
        case "arrays":
            terms += [export_forms.by_array(row, form, feature) for feature, form in written]
        case "cases":
            terms += [by_case(row, form, feature) for feature, form in written]
        case "lists":
            terms += duckdb_forms.by_lists(row, [feature for feature, _ in written])
    places = {feature.name: place for place, feature in enumerate(plan.fitted.spec.features)}
    terms.sort(key=lambda term: places[term.feature])
    row = row.step("cells", [column for term in terms for column in term.inputs])
    return row.step("found", [column for term in terms for column in term.found]), terms


def _formulas(row: Row, form: Formula, features: Sequence[Feature]) -> list[Term]:
    numbers = len(features) * len(form.parameters) * len(row.rows.fitted.classes)
    is_data = row.rows.plan.style == "rows" and row.dialect.folds_joined_constants
    if not (is_data and 0 < numbers <= row.dialect.most_columns // 2):
        return [by_formula(row, form, feature) for feature in features]
    join, parameters = export_forms.parameter_step(row, form, features)
    return [
        replace(by_formula(row, form, feature, parameters[feature.name]), joins=[join])
        for feature in features
    ]


def _sums_of(start: Row, wanted: Wanted) -> _Sums:
    row, terms = _terms_of(start)
    # The joined tables can be used only in the step that joins them.
    joins = [join for term in terms for join in term.joins]
    evidence = row.helper("evidence", nodes.any_of([term.contributes for term in terms]))
    beside = [evidence] if wanted.evidence else []
    if wanted.reasons:
        # The scores and the reasons share each term, so it gets a column of its own.
        columns = [
            [row.helper(f"{t.feature}_term", p) if p else None for p in t.by_class] for t in terms
        ]
        beside += [column for own in columns for column in own if column]
        # A reason by column shows the row's own value, and not the name of its range.
        by_column = row.rows.fitted.spec.reasons_by_column
        beside += [column for t in terms if t.parts or not by_column for column in t.kept]
        row = row.step("terms", beside, joins)
        terms = [
            replace(term, by_class=[column.ref if column else None for column in own])
            for term, own in zip(terms, columns, strict=True)
        ]
        joins, beside = [], []
    card = [row.helper("points", x) for x in _card_points(row, terms, wanted)]
    has_priors, scores = any(term.has_priors for term in terms), []
    for k, (label, priors) in enumerate(zip(row.class_names, row.priors, strict=True)):
        parts = [] if has_priors else [_prior(row, priors)]
        parts += [part for term in terms if (part := term.by_class[k])]
        scores.append(
            row.helper(f"score_{label}", (nodes.product if row.in_odds else nodes.total)(parts))
        )
    about = "Each class's ln prior, plus a term for each column. A NULL or unseen value adds 0."
    if row.in_odds:
        about = "Each class's prior, times a factor for each column. A NULL or unseen value has 1."
    if any(term.by_class[0] is None for term in terms):
        about += " Some terms are relative to the first class's."
    return _Sums(
        row.step("scores", [*scores, *beside, *card], joins, about),
        [score.ref for score in scores],
        evidence.ref if wanted.evidence else nodes.TRUE,
        terms,
        card[0].ref if card else nodes.NULL,
    )


def _card_points(row: Row, terms: Sequence[Term], wanted: Wanted) -> list[Node]:
    """Return the sum of the row's lines, if points are wanted and the model is a scorecard."""
    fitted, scale = row.rows.fitted, wanted.points
    if scale is None or wanted.positive is None or not points.is_card(fitted):
        return []
    own = fitted.classes.index(wanted.positive)

    def line(by_class: Sequence[Node | None], is_base: bool = False) -> Node:
        positive, other = (by_class[k] or nodes.integer(0) for k in (own, 1 - own))
        gap = sql(":positive - :other", positive=positive, other=other)
        return points.line_sql(row.dialect, scale, gap, is_base=is_base)

    base = line([_prior(row, priors) for priors in row.priors], True)
    return [nodes.total([base, *(line(term.by_class) for term in terms)])]


def _prior(row: Row, by_fold: Sequence[float]) -> Node:
    """Return a class's prior. An export shows the probability."""
    if row.rows.plan.style not in ("rows", "arrays"):
        return row.by_fold(by_fold)
    return sql("LN(:p)", p=row.dialect.double(float(f"{math.exp(by_fold[0]):.15g}")))


def as_long_terms(rows: ScoredRows, wanted: Wanted) -> Node:
    """Return the scores as the long plan's terms, for what needs a row for each class."""
    scores = _sums_of(_first_row(rows, alone=True), wanted)
    value = nodes.case([(scores.has_evidence, nodes.integer(1))])
    row = scores.row
    columns = {"row_id": row.row_id, "value": value}
    columns |= {f"score_{k}": score for k, score in enumerate(scores.by_class, 1)}
    table = rows.steps.add("class_scores", nodes.select(columns, row.aliased, joins=row.joins))
    cells = [
        {"class_index": nodes.integer(k), "term": ref(f"score_{k}")}
        for k in range(1, len(scores.by_class) + 1)
    ]
    return rows.dialect.unpivot(table, nodes.refs(["row_id", "value"]), cells)


@dataclass(frozen=True)
class _Odds:
    """Columns of the row: each class's score, its odds against some one class, and their sum."""

    scores: Sequence[Node]
    by_class: Sequence[Node]
    total: Node
    # The best class's own odds.
    best: Node
    # The place of the best class, from 1.
    likeliest: Node

    def share(self, odds: Node) -> Node:
        return sql(":odds / :total", odds=odds, total=self.total)


def answers(rows: ScoredRows, wanted: Wanted, ordered: bool) -> Answers:
    """Return each row's answers, with a column to sort them by if joins lose their order."""
    dialect, classes, target = rows.dialect, list(rows.fitted.classes), rows.fitted.spec.target
    # Reasons among words are summed for each `row_id`, so no two rows may share one.
    shares_ids = bool(wanted.reasons and rows.plan.worded) and not rows.has_unique_ids
    alone = shares_ids or not (rows.can_carry or rows.is_lateral)
    row = _first_row(rows, alone=alone, ordered=ordered)
    row = replace(row, in_odds=not wanted.needs_terms and duckdb_forms.can_multiply(rows.plan))
    scores = _sums_of(row, wanted)
    shares = (wanted.probabilities, wanted.threshold, wanted.costs, wanted.actual)
    row, odds = _odds(scores.row, scores.by_class, with_total=any(shares))
    if row.in_odds and (wanted.log_odds or wanted.actual or wanted.threshold is not None):
        row, odds = _with_logarithms(row, odds)
    positive = 0 if wanted.positive is None else classes.index(wanted.positive) + 1
    row, choice = _choice(row, odds, wanted, positive)
    is_best = choice is odds.likeliest
    result = Answers(
        nodes.NULL,
        [],
        choice,
        dialect.pick(choice, [keys.literal(dialect, label, target) for label in classes]),
        odds.share(odds.best if is_best else dialect.pick(choice, odds.by_class)),
        {label: odds.share(odds.by_class[classes.index(label)]) for label in wanted.probabilities},
        points=scores.points,
        has_evidence=scores.has_evidence,
    )
    if wanted.log_odds:
        row, result.log_odds = _log_odds(row, odds.scores, positive)
    if wanted.reasons:
        subject = nodes.integer(positive) if positive else choice
        row, result.reasons = reasons.within_row(
            row, scores.terms, odds.scores, subject, wanted.reasons
        )
    if wanted.actual:
        row, result.actual_probability, result.actual_rank = _of_own_label(row, odds)
    result.table, result.joins, result.steps = row.aliased, list(row.joins), row.steps
    result.scores_step = len(scores.row.steps) - 1
    if alone:
        return _joined_back(rows, result)
    # Columns that a lateral join adds are not the source's, so nothing needs to leave them out.
    result.helpers = [
        name
        for name in row.helpers
        if not (rows.is_lateral and any(name in step for step in row.steps))
    ]
    is_numbered = row.row_id is not nodes.NULL and (rows.is_numbered or not rows.plan.worded)
    result.order = [row.row_id] if is_numbered else []
    return result


def _odds(row: Row, scores: Sequence[Node], *, with_total: bool) -> tuple[Row, _Odds]:
    """Add each class's odds. Their sum gets a column only where it is used several times."""
    dialect = row.dialect
    best = row.helper("best", duckdb_forms.best_score(row, scores))
    if row.in_odds:
        odds, by_class, own = [], scores, best.ref
        floor = sql(":best * :most", best=best.ref, most=dialect.double(1 - TIE))
        place, about = first_from(scores, floor), "Of equal odds, the first wins."
    else:
        odds = [
            row.helper(f"odds_{label}", _against(row, score, best.ref))
            for label, score in zip(row.class_names, scores, strict=True)
        ]
        by_class, own = [each.ref for each in odds], dialect.double(1)
        place = first_best(dialect, scores, best.ref)
        about = "Odds against the best class, so that EXP can't overflow. "
        about += "Of equal scores, the first wins."
    likeliest, total = row.helper("likeliest", place), row.helper("total", nodes.total(by_class))
    row = row.step("best", [best]).step("odds", [*odds, likeliest], about=about)
    found = _Odds(scores, by_class, total.ref if with_total else total.value, own, likeliest.ref)
    return row.step("totals", [total] if with_total else []), found


def _with_logarithms(row: Row, odds: _Odds) -> tuple[Row, _Odds]:
    """Add the scores to a row that has had only odds. An absent class has odds of 0."""
    score, absent = "CASE WHEN :x > 0 THEN LN(:x) ELSE :absent END", row.dialect.double(ABSENT)
    scores = [row.helper("ln", sql(score, x=each, absent=absent)) for each in odds.by_class]
    return row.step("logarithms", scores), replace(odds, scores=[each.ref for each in scores])


def _against(row: Row, score: Node, best: Node) -> Node:
    return row.dialect.exponential(sql(":score - :best", score=score, best=best))


def _choice(row: Row, odds: _Odds, wanted: Wanted, positive: int) -> tuple[Row, Node]:
    """Return the place of the predicted class."""
    dialect = row.dialect
    if wanted.threshold is not None:
        row, other, _ = best_other(row, odds.scores, nodes.integer(positive))
        place = sql(
            "CASE WHEN :p >= :threshold THEN :positive ELSE :other END",
            p=odds.share(odds.by_class[positive - 1]),
            threshold=dialect.double(wanted.threshold),
            positive=nodes.integer(positive),
            other=other,
        )
    elif wanted.costs is not None:
        by_label = dict(zip(row.rows.fitted.classes, odds.by_class, strict=True))
        parts = {label: [own] for label, own in by_label.items()}
        for (actual, predicted), cost in wanted.costs.items():
            saved = dialect.double(-extra_cost(actual, predicted, cost))
            parts[predicted].append(sql(":odds * :saved", odds=by_label[actual], saved=saved))
        savings = [row.helper("saving", odds.share(nodes.total(each))) for each in parts.values()]
        most = row.helper("most_saved", dialect.greatest([each.ref for each in savings]))
        row = row.step(
            "savings", savings, about="1 less the expected cost of predicting each class."
        )
        row = row.step("most_saved", [most])
        place = first_best(dialect, [each.ref for each in savings], most.ref)
    else:
        return row, odds.likeliest
    choice = row.helper("choice", place)
    return row.step("choices", [choice]), choice.ref


def _log_odds(row: Row, scores: Sequence[Node], positive: int) -> tuple[Row, Node]:
    """Return a class's log odds, from the scores, so that they rank rows whose p rounds to 1."""
    others = [score for place, score in enumerate(scores, 1) if place != positive]
    if len(others) == 1:
        return row, sql(":own - :other", own=scores[positive - 1], other=others[0])
    row, _, rival = best_other(row, scores, nodes.integer(positive))
    rest = nodes.total([_against(row, score, rival) for score in others])
    return row, sql(":own - :rival - LN(:rest)", own=scores[positive - 1], rival=rival, rest=rest)


def _of_own_label(row: Row, odds: _Odds) -> tuple[Row, Node, Node]:
    """Return the probability and the rank of the row's own label."""
    dialect = row.dialect
    actual = row.helper("actual", row.rows.actual)
    own = row.helper("own_score", dialect.pick(actual.ref, odds.scores))
    known = sql(":own > :absent", own=own.ref, absent=dialect.double(ABSENT / 2))
    ahead = [
        sql(
            """CASE WHEN :score > :own + :tie OR (:score >= :own - :tie AND :k < :actual)
               THEN 1 ELSE 0 END""",
            score=score,
            own=own.ref,
            tie=dialect.double(TIE),
            k=nodes.integer(k),
            actual=actual.ref,
        )
        for k, score in enumerate(odds.scores, 1)
    ]
    share = odds.share(dialect.pick(actual.ref, odds.by_class))
    return (
        row.step("labels", [actual]).step("own_scores", [own]),
        share if row.rows.fitted.has_every_class else nodes.case([(known, share)]),
        nodes.case([(known, nodes.total([nodes.integer(1), *ahead]))]),
    )


def _joined_back(rows: ScoredRows, found: Answers) -> Answers:
    """Return the answers for `rows.once` as answers for every row of the source."""
    result, columns = found.carried("answers")
    result.table = nodes.alias(rows.identified[0], SOURCE)
    query = nodes.select(
        [ref("row_id", SOURCE), *nodes.named(columns)], found.table, joins=found.joins
    )
    result.joins = [rows.join_back(rows.steps.add("answers", query), "answers")]
    return result


def margins(rows: ScoredRows, own: Mapping[str, Node], labels: Sequence[str]) -> Node:
    """Return the query of `Scores.margins`."""
    dialect, absent = rows.dialect, rows.dialect.double(ABSENT)
    scores = _sums_of(_first_row(rows, alone=False), Wanted())
    row = scores.row
    best = row.helper("best", dialect.greatest(scores.by_class))
    actual = row.helper("actual", rows.actual)
    gaps = [sql(":score - :best", score=each, best=best.ref) for each in scores.by_class]

    def if_behind(margin: Node, value: Node, otherwise: Node) -> Node:
        return nodes.case([(sql(":margin < 0", margin=margin), value)], otherwise)

    runner_up = row.helper("runner_up", dialect.greatest([if_behind(m, m, absent) for m in gaps]))
    odds = [dialect.exponential(sql(":m - :next", m=m, next=runner_up.ref)) for m in gaps]
    none, one = nodes.integer(0), nodes.integer(1)
    columns = {
        **own,
        "leaders": nodes.total([if_behind(m, none, one) for m in gaps]),
        "runner_up": runner_up.ref,
        "rest": nodes.total([if_behind(m, x, none) for m, x in zip(gaps, odds, strict=True)]),
    }
    carried, cells = nodes.refs(columns), []
    places = {label: place for place, label in enumerate(rows.fitted.classes, 1)}
    for number, label in enumerate(labels, 1):
        place = places.get(label, 0)
        columns[f"margin_{place}"] = gaps[place - 1] if place else absent
        is_actual = sql("CASE WHEN actual = :place THEN 1 ELSE 0 END", place=nodes.integer(place))
        cells.append(
            {
                "label": dialect.exact(nodes.text(label)),
                "label_place": nodes.integer(number),
                "is_actual": is_actual,
                "margin": ref(f"margin_{place}"),
            }
        )
    is_known = sql(
        ":own > :absent",
        own=dialect.pick(actual.ref, scores.by_class),
        absent=dialect.double(ABSENT / 2),
    )
    if rows.fitted.has_every_class:
        # This says the same without the score, which Spark would work out again for the filter.
        is_known = sql(":actual > 0", actual=actual.ref)
    row = row.step("best", [best, actual]).step("runners_up", [runner_up])
    scored = nodes.select({"actual": actual.ref, **columns}, row.aliased, where=[is_known])
    return dialect.unpivot(rows.to_aggregate(scored), carried, cells)


def probabilities(rows: ScoredRows, weight: Node) -> Node:
    """Return a query of `label`, `probability` and `weight`, for each row and class."""
    dialect, fitted = rows.dialect, rows.fitted
    found = answers(rows, Wanted(probabilities=fitted.classes), ordered=False)
    columns = {f"p_{n}": p for n, p in enumerate(found.probabilities.values(), 1)}
    scored = nodes.select({"weight": weight, **columns}, found.table, joins=found.joins)
    cells = [
        {"label": keys.key_literal(dialect, label, fitted.spec.target), "probability": ref(name)}
        for label, name in zip(found.probabilities, columns, strict=True)
    ]
    return dialect.unpivot(rows.to_aggregate(scored), [ref("weight")], cells)
