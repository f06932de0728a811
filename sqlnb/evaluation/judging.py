"""`evaluate` and `compare`: judging stored models on rows that have labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlnb import limits, log
from sqlnb.checks.mismatches import check_rows
from sqlnb.errors import SqlnbError, for_shell, listing, nearest, plural, quoted, warn
from sqlnb.evaluation import metrics
from sqlnb.evaluation.gates import DIFFERENCES
from sqlnb.evaluation.metrics import Outcomes
from sqlnb.evaluation.ranking import Ranked
from sqlnb.keywords import flag
from sqlnb.kinds import by_kind
from sqlnb.kinds.counts import CountColumns
from sqlnb.options import JudgingOptions, ModelOptions, ReportOptions, SourceOptions
from sqlnb.query import nodes
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.query.source import Source
from sqlnb.query.steps import Names, Steps
from sqlnb.results import Comparison, Evaluation, Records, as_rows, figures
from sqlnb.scoring import requests
from sqlnb.scoring.outcomes import Trial, labelled_rows, loss_of
from sqlnb.scoring.plan import choose_plan
from sqlnb.scoring.requests import Wanted
from sqlnb.scoring.scores import Scores
from sqlnb.sources import Expected, open_source
from sqlnb.spec import Column
from sqlnb.store import StoredModel
from sqlnb.training import counting
from sqlnb.training.folds import check_weights


@dataclass(frozen=True)
class Evaluated:
    """An evaluation, and what the report goes on from."""

    result: Evaluation
    scored: Outcomes
    # The model was trained on these rows.
    is_flattered: bool


def evaluate(
    model: StoredModel,
    rows: Source,
    options: JudgingOptions,
    *,
    name: str | None = None,
    rival_loss: str | None = None,
) -> Evaluated:
    """Score the rows, and return their metrics. The warnings call the model by any `name`."""
    engine, options = model.engine, _weighted_as_trained([model], rows, options)
    wanted = requests.decision_from(engine, model, options)
    # `compare` has only the figures, and none of the options that add tables.
    more = options if isinstance(options, ReportOptions) else ReportOptions()
    row_weight, by = options.row_weight or None, metrics.group_column(rows, more.by)
    rows = model.with_labels(engine.read_once(rows, needed_columns([model], rows, options)))
    if row_weight is not None:
        check_weights(engine, rows, row_weight)
    plan = choose_plan(engine, model, options.plan, Wanted(points=more.points), rows=rows.rows)
    trial = Trial(
        plan,
        rows,
        row_weight=row_weight,
        by=by,
        by_ranges=metrics.group_ranges(engine, rows, by, model.spec),
        min_confidence=more.min_confidence,
        rival_loss=rival_loss,
    )
    check_rows(engine, model, rows, options)
    scored = Outcomes.of(engine, [trial], wanted, detailed=True)
    the_model = "The model" if name is None else f"The model {quoted(name)}"
    labelled, all_rows, knows_all = _check_labels(scored, the_model)
    parts = [] if by is None else ["row_group"]
    ranked = Ranked.of(engine, [trial], model.classes, wanted.positive, parts, labelled)
    ranked = ranked.kept() if parts else ranked
    result = scored.evaluation(ranked, model.classes, more if more is options else None)
    # A stored model shows that it was tuned, but not by which option.
    taken = ModelOptions(auto=bool(model.spec.intercepts or model.spec.held_out))
    tested = sum(row["support"] > 0 for row in result.classes)
    metrics.warn_of_baselines(vars(result), tested, wanted, taken, name)
    # A table may be filled again with as many new rows, so the counts decide wherever they can.
    if labelled <= model.version.rows <= all_rows:
        is_flattered = knows_all and _has_counts_of(model, rows, plan.distinct)
    else:
        is_flattered = model.version.has_learned(rows.title, labelled)
    if is_flattered:
        say = partial(options.refuse, "training-rows") if "require" in options.given else warn
        say(
            f"{the_model} was trained on {rows.title}, so these figures flatter it. Evaluate on "
            "other rows, or use `sqlnb cv`."
        )
    return Evaluated(result, scored, is_flattered)


def compare(
    named: Sequence[tuple[str, StoredModel]], source: object, options: JudgingOptions
) -> Comparison:
    """Evaluate each model, which comes after the user's name for it, against the first."""
    models, first = [model for _, model in named], named[0][1]
    engine, rows = first.engine, shared_source(models, source, options, labelled=True)
    options = _weighted_as_trained(models, rows, options)
    names = needed_columns(models, rows, options)
    rows, loss = _with_losses(first, engine.read_once(rows, names), names, options)
    table = Records()
    for name, model in named:
        with engine.passing():
            found = evaluate(model, rows, options, name=name, rival_loss=loss)
            interval = _interval(found.scored) if table else (0.0, 0.0, 0.0)
        ends = zip(DIFFERENCES, interval, strict=True)
        table.append({"model": name, **figures(found.result), **dict(ends)})
    return Comparison(models=table)


def _weighted_as_trained(
    models: Sequence[StoredModel], rows: Source, options: JudgingOptions
) -> JudgingOptions:
    """Return the options with a model's own row weight, if the rows have it and none is given."""
    found = [name for each in models if (name := each.spec.row_weight) and rows.find(name)]
    if options.row_weight is not None or not found:
        return options
    log.notes.info(
        "The rows are weighted by %s, as in training. To count each once, give --row-weight ''.",
        quoted(found[0]),
    )
    return replace(options, row_weight=found[0])


def refuse_other_targets(named: Sequence[tuple[str, StoredModel]]) -> None:
    (first_name, first), *others = named
    for name, model in others:
        if model.spec.target.name.casefold() != first.spec.target.name.casefold():
            raise SqlnbError(
                f"The model {quoted(first_name)} predicts {quoted(first.spec.target.name)}, and "
                f"{quoted(name)} predicts {quoted(model.spec.target.name)}. Compare models of one "
                "target."
            )


def shared_source(
    models: Sequence[StoredModel], source: object, options: SourceOptions, *, labelled: bool = False
) -> Source:
    """Open rows for several models. Where they differ on a column's type, the first one decides."""
    spec, columns = models[0].spec, [c for each in models[::-1] for c in each.spec.source_columns]
    expected = Expected(spec.target.name, columns + [spec.target] * labelled, spec.trained_on)
    rows = open_source(models[0].engine, source, options, expected)
    widening = [each for each in models if each.spec.derived]
    _refuse_other_meanings(widening)
    for model in widening or models[:1]:
        rows = model.widened(rows, options.as_of)
    return rows


def _refuse_other_meanings(models: Sequence[StoredModel]) -> None:
    """Stop if two models work out a column of one name in different ways."""
    meanings: dict[str, object] = {}
    for model in models:
        for link in model.spec.derived.links if model.spec.derived else ():
            meaning = (link.table, link.ours, link.theirs, link.time)
            for name in (each.name for each in link.aggregates):
                if meanings.setdefault(name, meaning) != meaning:
                    raise SqlnbError(
                        f"The models work out {quoted(name)} by different keys or times, so they "
                        "can't share rows. Evaluate each by itself."
                    )


def needed_columns(
    models: Sequence[StoredModel], rows: Source, options: JudgingOptions
) -> list[str]:
    """Return the source's names for the columns that it takes to evaluate these models."""
    names = [rows.column(models[0].spec.target.name, "The labels are needed.").name]
    names += [name for each in models for name in each.names_in(rows, each.spec.columns)]
    for keyword in ("row_weight", "by", "value"):
        if name := getattr(options, keyword, None):
            names.append(rows.column(name, f"{flag(keyword)}:").name)
    return list(dict.fromkeys(names))


def _check_labels(scored: Outcomes, the_model: str) -> tuple[int, int, bool]:
    """Return the unweighted numbers of scored rows and of all, and whether each label is known."""
    engine, [trial] = scored.engine, scored.trials
    target, classes = trial.fitted.spec.target, trial.fitted.classes
    [totals] = scored.run(
        """SELECT SUM(row_count) AS labelled, SUM(known) AS all_known, MIN(known) AS least_known
           FROM :outcomes AS outcomes"""
    )
    labelled, known, least = (as_rows(n or 0) for n in totals.values())
    source, title, tested = trial.source, trial.source.title, int(labelled)
    if trial.row_weight is not None:
        tested = engine.count(labelled_rows(engine.dialect, trial).source.table)
        source = source.where(sql(":weight > 0", weight=trial.weight(engine.dialect)))
        title += " with a weight above 0"
    all_rows = engine.count(source.table)
    if not labelled:
        lack = f"No row of {title} has a label in {quoted(target.name)}"
        lack = lack if all_rows else f"There are no rows in {title}"
        raise SqlnbError(f"{lack}, so there is nothing to evaluate.")
    if not least:
        strays = """SELECT actual, SUM(row_count) AS total FROM :outcomes AS outcomes
                    WHERE known = 0 GROUP BY actual ORDER BY total DESC, actual ASC LIMIT :most"""
        unknown = [row["actual"] for row in scored.run(strays, most=nodes.integer(limits.CLASSES))]
        guess = nearest(unknown[0], classes, cutoff=0) or classes[0]
        spellings = (
            f"The rows have {listing(unknown)}; the model has {listing(classes)}. Respell them "
            f"with --relabel, such as --relabel {for_shell(unknown[0] + '=' + guess)}."
        )
        if not known:
            raise SqlnbError(f"{the_model} knows none of the labels in {title}. {spellings}")
        warn(
            f"{the_model} doesn't know the label of {plural(labelled - known, 'row')}, which count "
            f"as wrong. {spellings}"
        )
    if tested < all_rows:
        warn(
            f"Left out {plural(all_rows - tested, 'row')} with no label. Give them one to use them."
        )
    if trial.row_weight is not None:
        all_rows = engine.count(trial.source.table)
    return tested, all_rows, bool(least)


def _has_counts_of(model: StoredModel, rows: Source, distinct: Mapping[str, int]) -> bool:
    """Return whether these rows, whose labels the model knows, would give its own counts."""
    engine, spec = model.engine, model.spec
    if spec.row_weight is not None and rows.find(spec.row_weight) is None:
        return False
    log.progress.info("Checking whether the model was trained on %s", rows.title)
    scans = 1 if engine.is_metered else None
    design = counting.Design(engine.dialect, spec, rows, distinct, scans=scans)
    for kind, features in by_kind(spec.features):
        theirs = counting.feature_counts(design, kind, features, len(model.classes))
        ours = kind.stored_counts(model.tables, features)
        if engine.run(_a_difference(kind.counts, ours, theirs)):
            return False
    return True


def _a_difference(columns: CountColumns, ours: Node, theirs: Node) -> Node:
    """Return a query that has a row if the two tables differ by more than rounding."""
    steps = Steps(ours, theirs)
    sides = [
        nodes.select(
            [*nodes.refs(columns.names), nodes.alias(nodes.integer(sign), "side")],
            steps.add("counted", counts),
            where=[nodes.any_of([sql(":n <> 0", n=n) for n in nodes.refs(columns.amounts)])],
        )
        for sign, counts in ((1, ours), (-1, theirs))
    ]
    differs = [
        sql("ABS(SUM(side * :x)) > 1e-9 * (1 + MAX(ABS(:x)))", x=nodes.cast(ref(name), "DOUBLE"))
        for name in (*columns.amounts, *columns.others)
    ]
    query = nodes.select(
        [nodes.alias(nodes.integer(1), "differs")],
        steps.add("sides", nodes.union_all(sides)),
        group=nodes.refs(columns.keys),
        having=[nodes.any_of(differs)],
        limit=1,
    )
    return steps.finish(query)


def _with_losses(
    model: StoredModel, rows: Source, names: Sequence[str], options: JudgingOptions
) -> tuple[Source, str]:
    """Return a copy of these columns, and the name of one more: the row's loss under the model.

    The other models score this copy, so their losses pair up with no key to join the rows by.
    """
    log.progress.info("Scoring %s", rows.title)
    engine, dialect = model.engine, model.engine.dialect
    plan = choose_plan(engine, model, options.plan, rows=rows.rows)
    scored = Scores(dialect, plan, rows, with_actual=True)
    answers = scored.answers(Wanted(actual=True))
    loss = Column(Names(each.name for each in rows.columns).new("nb_rival_loss"), "float", "DOUBLE")
    own = nodes.alias(answers.actual_probability, loss.name)
    cells = [nodes.alias(rows.cell(name).node, nodes.name(name)) for name in names]
    step = scored.to_aggregate(nodes.select([*cells, own], answers.table, joins=answers.joins))
    own = nodes.alias(loss_of(dialect, ref(loss.name, "scored")), nodes.name(loss.name))
    query = nodes.select([*map(nodes.column, names), own], nodes.alias(step, "scored"))
    table = engine.scratch_rows("rival", scored.steps.finish(query))
    return rows.copied_to(table, [*map(rows.column, names), loss]), loss.name


def _interval(scored: Outcomes) -> tuple[float | None, ...]:
    """Return the mean difference of the losses, and the ends of its 95% interval by Student's t."""
    # SciPy is slow to import, and `evaluate` has no use for it.
    from scipy.special import stdtrit

    [sums] = scored.run(
        """SELECT SUM(pairs) AS n, SUM(differences) AS total, SUM(squares) AS squared
           FROM :outcomes AS outcomes"""
    )
    if not (n := sums["n"]):
        return None, None, None
    mean = sums["total"] / n
    if n < 2:
        return mean, None, None
    variance = max(sums["squared"] - n * mean**2, 0) / (n - 1)
    margin = float(stdtrit(n - 1, 0.975)) * math.sqrt(variance / n)
    return mean, mean - margin, mean + margin
