"""From a source's columns and the user's options to each column's role and kind."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlnb import limits
from sqlnb.backends import Engine
from sqlnb.checks.leaks import is_named_as_id
from sqlnb.errors import SqlnbError, UsageError, quoted
from sqlnb.keywords import split
from sqlnb.kinds import KINDS, NAMED_KINDS, kind_named
from sqlnb.kinds.cells import CATEGORICAL
from sqlnb.kinds.ranged import Ranged
from sqlnb.options import LearningOptions, ModelOptions
from sqlnb.query.source import Source
from sqlnb.refusals import Allowing
from sqlnb.related.learning import with_proposed
from sqlnb.sources import Expected, open_source, profile
from sqlnb.sources.expected import TypedSource
from sqlnb.sources.frames import FrameSource
from sqlnb.sources.outputs import own_outputs
from sqlnb.sources.profile import Profile
from sqlnb.sources.sample import Sample
from sqlnb.spec import TEMPORAL, Column, Derived, Feature, ModelSpec, Tokens
from sqlnb.training import pipeline, rules, spellings, texts
from sqlnb.training.counting import Design
from sqlnb.training.shapes import needing_ranges
from sqlnb.training.tokens import by_characters, refuse_idle_options, tokens_for

# A source is taken whole if it has no more rows and cells than these, or no more than _FEWEST_ROWS.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 50_000, 2_000_000, 2_000
# From a source that is known to be larger, no more rows and cells are drawn than these.
_DRAWN_ROWS, _DRAWN_CELLS = 10_000, 500_000
# This many rows show whether a column's numbers repeat often.
_ROWS_FOR_REPEATS = 3_000


@dataclass(frozen=True)
class Roles:
    """What the options say of each column, before any row is read."""

    target: Column
    weight: Column | None
    candidates: Sequence[Column]
    # The kinds that the user gave, by the columns' names, and the columns in --features.
    kinds: Mapping[str, str]
    named: frozenset[str]
    left_out: Mapping[str, str]
    all_names: tuple[str, ...]
    # The group or time column, which folds go by.
    ordering: Sequence[Column] = ()
    # The columns that are named like ids. Even if they are left out, they show rows that repeat.
    ids: Sequence[Column] = ()
    derived: Derived | None = None

    @property
    def needed(self) -> list[str]:
        columns = (self.target, self.weight, *self.candidates, *self.ordering)
        return list(dict.fromkeys(column.name for column in columns if column is not None))

    @property
    def sampled(self) -> list[str]:
        return list(dict.fromkeys([*self.needed, *(column.name for column in self.ids)]))

    def as_in(self, spec: ModelSpec) -> "Roles":
        """Return the roles with their columns as a model is to read them."""
        own = {column.name: column for column in spec.all_columns}
        candidates = [own.get(column.name, column) for column in self.candidates]
        return replace(self, target=spec.target, candidates=candidates)


def design_from(
    engine: Engine, source: object, target: str, options: LearningOptions
) -> tuple[Design, Roles]:
    """Open the rows, and give each column its role and its kind."""
    rows = with_proposed(
        engine, open_source(engine, source, options, Expected(target)), target, options
    )
    roles = assign_roles(rows, target, options)
    design = plain_design(engine, engine.repeatable(rows, roles.sampled), roles, options)
    return design, roles.as_in(design.spec)


def assign_roles(
    source: Source, target: str, options: ModelOptions, fold: Column | None = None
) -> Roles:
    """Return what the options say of each column, or refuse options that contradict each other."""
    label = source.column(target, "--target:")
    if label.family == "list" or label.type == "NESTED":
        raise SqlnbError(f"The target {quoted(label.name)} is nested. A row has one plain label.")
    weight = None
    if options.row_weight is not None:
        weight = source.number_column(options.row_weight, "--row-weight")
    reserved = {label.name: "the target"}
    for column, role in ((weight, "the row weight"), (fold, "the fold column")):
        if column is not None and reserved.setdefault(column.name, role) != role:
            raise UsageError(f"{quoted(column.name)} can't be {reserved[column.name]} and {role}.")

    names = tuple(column.name for column in source.columns)
    named = [source.column(n, "--features:").name for n in split(options.features, names)]
    excluded = {source.column(n, "--exclude:").name for n in split(options.exclude, names)}
    kinds = _kinds(source, options)
    for name in [*named, *kinds]:
        if name in reserved:
            raise UsageError(f"{quoted(name)} is {reserved[name]}, so it can't be a feature too.")

    # --features chooses among the source's own columns, and the keys of those that it names.
    wholes = {part.name: part.column.name for part in (source.derived or Derived()).parts}
    aggregates = set(names) - set(source.own_names) - set(wholes)
    left_out = {name: role for name, role in reserved.items() if name != label.name}
    for name in names:
        if name in excluded:
            left_out.setdefault(name, "by --exclude")
        elif name in named and name not in wholes.values():
            continue
        elif name in source.unused and name not in kinds:
            left_out.setdefault(name, source.unused[name])
        elif (
            options.features is not None
            and name not in aggregates
            and wholes.get(name) not in named
        ):
            left_out.setdefault(name, "not in --features")
    ordering = []
    for keyword, asked in (("group", options.group), ("time", options.time)):
        if asked is not None:
            ordering.append(source.column(asked, f"--{keyword}:"))
            if ordering[-1].name not in named:
                left_out.setdefault(ordering[-1].name, f"the {keyword} column")
    left_out.pop(label.name, None)
    candidates = [c for c in source.columns if c.name not in left_out and c is not label]
    if len(candidates) > limits.COLUMNS:
        raise SqlnbError(
            f"There are {len(candidates):,} columns, and a model takes at most {limits.COLUMNS:,}. "
            "Choose some with --features."
        )
    if isinstance(source, FrameSource):
        outputs = own_outputs(names)
        coded = [c.name for c in candidates if c.name in source.coded and c.name not in outputs]
        kinds = dict.fromkeys(coded, "categorical") | kinds
    ids = [each for each in source.columns if is_named_as_id(each) or each.name == source.entity]
    return Roles(
        label,
        weight,
        candidates,
        kinds,
        frozenset(named),
        left_out,
        names,
        ordering,
        ids,
        source.derived,
    )


def _kinds(source: Source, options: ModelOptions) -> dict[str, str]:
    kinds = {}
    wanted = dict.fromkeys(by_characters(options), "multinomial") | dict(options.kinds or {})
    for name, kind_name in wanted.items():
        kind, column = kind_named(kind_name), source.column(name, "--kind:")
        if column.family not in kind.families:
            fitting = [each for each in NAMED_KINDS if column.family in KINDS[each].families]
            raise SqlnbError(
                f"Column {quoted(column.name)} is {column.type}, which can't be {kind.name}. "
                f"Convert the column, or choose from: {', '.join(fitting)}."
            )
        kinds[column.name] = kind.name
    return kinds


def plain_design(
    engine: Engine, source: Source, roles: Roles, options: ModelOptions, fold: Column | None = None
) -> Design:
    """Return the model as it is before any tuning, with a sample and the counts that chose it.

    In cross-validation, `fold` is the source's column by which it will be counted.
    """
    folds = [] if fold is None else [fold]
    sample = draw_sample(engine, source, [*roles.sampled, *(each.name for each in folds)])
    if not sample.size:
        raise SqlnbError(f"There are no rows in {source.title}, so there is nothing to learn from.")
    profiles = profile.profiles(engine, sample, [roles.target, *folds, *roles.candidates])
    if profiles[roles.target.name].distinct > limits.CLASSES * 2:
        raise pipeline.too_many_classes(roles.target)
    dialect, is_typed = engine.dialect, isinstance(source, TypedSource)
    learned = [
        texts.as_learned(dialect, c, profiles[c.name], roles.kinds.get(c.name), is_typed=is_typed)
        for c in roles.candidates
    ]
    roles = replace(roles, target=replace(roles.target, by_meaning=True), candidates=learned)
    sample = replace(sample, rows=sample.rows.read_as(learned))
    choice = _Choice(engine, sample, roles, options, profiles)
    design = Design(dialect, choice.spec(), source, choice.distinct, fold, sample=sample)
    if fold is None:
        is_tuned = options.wants_weights or options.cuts or roles.ordering
        design = _within_two_reads(engine, design, roles.sampled if is_tuned else None)
    elif engine.is_metered:
        design = replace(design, scans=1)

    unsure = choice.unsure(design.spec)
    groups = math.prod(max(profiles[each.name].distinct, 1) for each in (roles.target, *folds))
    design = _with_tally(engine, design, groups, unsure, is_plain=not options.auto)
    if unsure and design.tally:
        choice.settle(profile.of_counts(engine, design.tally.table, unsure))
    spec = choice.final_spec()
    if design.scans is None and not sample.is_whole:
        # Ranges are counted more quickly if it is known that their numbers repeat.
        ranged = [each.column for each in spec.features if each.kind == Ranged.name]
        choice.profiles |= profile.estimated(engine, sample.fewer(_ROWS_FOR_REPEATS), ranged)
    design = replace(design, spec=spec, distinct=choice.distinct)
    return replace(spellings.joined(engine, design, options), fold=None)


def design_like(
    engine: Engine, spec: ModelSpec, source: Source, known: spellings.Known, options: Allowing
) -> Design:
    """Return how to count more rows for a model whose kinds and `known` values are settled."""
    source = source.read_as([spec.target])
    design, groups = _within_two_reads(engine, Design(engine.dialect, spec, source)), 1
    # The guesses only serve to share out the columns among several scans.
    if design.scans is None:
        target, cells = source.column(spec.target.name), source.cells(spec.columns)
        first = profile.glance(engine, source, [target, *(cell.column for cell in cells.values())])
        distinct = {
            name: n for name, cell in cells.items() if (n := first[cell.column.name].distinct)
        }
        design, groups = replace(design, distinct=distinct), first[target.name].distinct
    return spellings.joined(engine, _with_tally(engine, design, groups), options, known)


def _with_tally(
    engine: Engine,
    design: Design,
    groups: int,
    unsure: Sequence[Column] = (),
    *,
    is_plain: bool = True,
) -> Design:
    """Count the categories in doubt, those of text for their spellings, and a plain model's all."""
    spec = design.spec
    features = CATEGORICAL.features([*unsure, *spellings.categories_of(spec)], {})
    plain = filter(_is_tallied, spec.features) if is_plain and spec.row_weight is None else ()
    tallied = list({each.name: each for each in (*features, *plain)}.values())
    if not (tallied or spec.target.is_folded):
        return design
    return replace(design, tally=pipeline.tally(engine, design, tallied, groups))


def draw_sample(engine: Engine, source: Source, names: Sequence[str]) -> Sample:
    """Return a sample of these columns, of the size that training needs."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // len(names), _FEWEST_ROWS))
    if source.rows is not None and source.rows > most:
        most = min(most, _DRAWN_ROWS, max(_DRAWN_CELLS // len(names), _FEWEST_ROWS))
    return Sample.draw(engine, source, names, most)


def _is_tallied(feature: Feature) -> bool:
    return feature.kind == CATEGORICAL.name


def _within_two_reads(
    engine: Engine, design: Design, tuned_on: Sequence[str] | None = None
) -> Design:
    """Where each read is paid for, see to it that the source is read only once after its sample.

    One scan counts the classes and all the categories. Anything else takes more, such as one for a
    number's mean and one for its spread, and so the columns are copied first. `tuned_on` are those
    that tuning may use.
    """
    if not engine.is_metered:
        return design
    spec, source = design.spec, design.source
    is_one_scan = not tuned_on and not spec.row_weight and all(map(_is_tallied, spec.features))
    if design.sample and design.sample.is_whole:
        source = design.sample.rows
    elif not is_one_scan:
        names = [
            spec.target.name,
            *filter(None, [spec.row_weight]),
            *(c.name for c in spec.columns),
        ]
        names += rules.seeming_empty(spec) if design.sample else []
        source = engine.read_once(source, tuned_on or names)
    return replace(design, source=source, scans=1)


class _Choice:
    """The choice of the columns' kinds, from what is known of their values so far."""

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        roles: Roles,
        options: ModelOptions,
        profiles: Mapping[str, Profile],
    ) -> None:
        self.engine, self.sample, self.roles, self.options = engine, sample, roles, options
        self.undecided = [column for column in roles.candidates if column.name not in roles.kinds]
        self.profiles, self.copies = dict(profiles), 1.0
        if roles.weight is not None and self.undecided:
            self.copies = profile.copies_of_a_row(engine, sample.rows, roles.weight)

    @property
    def distinct(self) -> dict[str, int]:
        return {name: each.distinct for name, each in self.profiles.items() if each.distinct}

    def unsure(self, spec: ModelSpec) -> list[Column]:
        """Return the columns that seem to be categories, or empty, and may yet prove otherwise."""
        names = {each.name for each in spec.features if _is_tallied(each)}
        names |= set(rules.seeming_empty(spec))
        unsure = [
            c for c in self.undecided if c.name in names and not self.profiles[c.name].is_sure
        ]
        return [replace(column, members=()) for column in unsure]

    def settle(self, exact: Mapping[str, Profile]) -> None:
        for name, each in exact.items():
            seen = self.profiles[name]
            self.profiles[name] = replace(each, beginnings=seen.beginnings, is_full=seen.is_full)

    def spec(self, ranged: Sequence[Column] = ()) -> ModelSpec:
        """Return the spec in which each column has the kind that its rule gives it."""
        roles, options = self.roles, self.options
        kinds, left_out = dict(roles.kinds), dict(roles.left_out)
        outputs = own_outputs(roles.all_names)
        for column in self.undecided:
            seen = rules.with_copies(column, self.profiles[column.name], self.copies)
            kind, objection = rules.choose(column, seen)
            if isinstance(options.char_ngrams, int) and rules.is_name(column, seen):
                kind, objection = "multinomial", None
            if column.name in outputs:
                objection = "sqlnb's own output"
            if objection is None or column.name in roles.named:
                kinds[column.name] = kind
            else:
                left_out[column.name] = objection
        kinds |= {column.name: "ranged" for column in ranged}
        # Of the columns left out, tuning may still use a date, or whether a value is there.
        useless = {
            column.name
            for column in self.undecided
            if column.name not in kinds and column.family not in TEMPORAL
            if column.name in outputs or self.profiles[column.name].is_full
        }
        used = [column for column in roles.candidates if column.name in kinds]
        derived = roles.derived.names if roles.derived else ()
        return ModelSpec(
            target=roles.target,
            features=features_of(used, kinds, tokens_for(used, self.profiles, options)),
            settings=options.settings,
            row_weight=roles.weight.name if roles.weight else None,
            trained_on=tuple(name for name in roles.all_names if name not in derived),
            derived=roles.derived,
            inputs=tuple(replace(c, members=()) for c in roles.candidates if c.name not in useless),
            left_out={name: left_out[name] for name in roles.all_names if name in left_out},
        )

    def final_spec(self) -> ModelSpec:
        """Return the spec with ranges for uneven numbers, and say how odd columns are read."""
        engine, roles, options, spec = self.engine, self.roles, self.options, self.spec()
        kinds = {column.name: each.kind for each in spec.features for column in each.columns}
        used = [column for column in roles.candidates if column.name in kinds]
        texts.tell_of(used)
        # Tuning cuts the numbers itself, and can make ranges of a date if nothing else is left.
        has_dates = any(column.family in TEMPORAL for column in self.undecided)
        if not used and not (options.auto and has_dates):
            raise no_column_left(spec.left_out)
        refuse_idle_options(spec.features, options)
        numbers = [c for c in self.undecided if kinds.get(c.name) == "gaussian"]
        uneven = needing_ranges(engine, self.sample, roles.target, roles.weight, numbers)
        return self.spec(uneven) if uneven else spec


def no_column_left(left_out: Mapping[str, str]) -> SqlnbError:
    reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in list(left_out.items())[:10])
    return SqlnbError(
        f"No column is left to learn from{f' ({reasons})' if reasons else ''}. "
        "Name some with --features, or give one a --kind."
    )


def features_of(
    columns: Sequence[Column], kinds: Mapping[str, str], tokens: Mapping[str, Tokens]
) -> tuple[Feature, ...]:
    """Return the features of these columns, in the columns' order."""
    # An ENUM's members would keep values readable after they are forgotten.
    columns = [replace(column, members=()) for column in columns]
    features = [
        feature
        for kind in KINDS.values()
        for feature in kind.features([c for c in columns if kinds[c.name] == kind.name], tokens)
    ]
    places = {column.name: place for place, column in enumerate(columns)}
    return tuple(sorted(features, key=lambda feature: places[feature.column.name]))
