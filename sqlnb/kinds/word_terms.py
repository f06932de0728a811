"""Scoring documents, in both plans. `words` has the form of the score."""

from collections.abc import Sequence

from sqlnb import nodes
from sqlnb.kinds import documents
from sqlnb.kinds.chain import Chain, Term, match_key
from sqlnb.kinds.contexts import Rows, Scoring, among, feature_name
from sqlnb.kinds.lookups import or_zero, relative_terms
from sqlnb.nodes import Node, ref, sql
from sqlnb.spec import Feature

ABSENT_WORDS = "(absent words)"


def class_constants(scoring: Scoring, features: Sequence[Feature]) -> Node:
    return scoring.template(
        "word_constants",
        model=scoring.fitted.tables["vocabularies"],
        wanted=among(features, "model"),
    )


def of_words(scoring: Scoring, rows: Rows, feature: Feature, *, once: bool) -> Node:
    """The long plan's term for each known word of each document."""
    dialect, steps = scoring.dialect, scoring.steps
    length = sql("SUM(known.times) OVER (PARTITION BY known.row_id, constants.class_index)")
    return scoring.template(
        "word_terms",
        occurrences=_occurrences(scoring, rows, feature, once),
        token=dialect.exact(ref("token", "occurrences")),
        times=sql("SUM(occurrences.times)" if documents.is_bag(feature) else "COUNT(*)"),
        lifts=steps.add("lifts", _lifts(scoring, feature)),
        constants=steps.add("word_constants", class_constants(scoring, [feature])),
        feature=feature_name(dialect, feature),
        value=dialect.readable(ref("word", "known")),
        term=_scaled(
            scoring,
            feature,
            sql("known.times * (constants.per_word + COALESCE(lifts.lift, 0))"),
            length,
        ),
    )


def of_absent_words(scoring: Scoring, rows: Rows, feature: Feature) -> Node:
    """The long plan's term for a document that has none of the vocabulary's words."""
    return scoring.template(
        "absent_word_terms",
        inputs=rows.table,
        constants=scoring.steps.add("word_constants", class_constants(scoring, [feature])),
        has_document=documents.has_document(rows.cells, feature),
        feature=feature_name(scoring.dialect, feature),
        value=nodes.text(ABSENT_WORDS),
        term=_scaled(scoring, feature, ref("per_document", "constants")),
    )


def in_the_row(chain: Chain, feature: Feature, *, once: bool) -> Term:
    """The wide plan's term: each class is a column, and is relative to the first class."""
    scoring, fitted = chain.scoring, chain.scoring.fitted
    constants = {
        (row["fold_index"], row["class_index"]): row for row in fitted.constants[feature.name]
    }
    later_classes = range(2, len(fitted.classes) + 1)
    rows, row_id = chain.identify()
    names = ["nb_length", *(f"nb_term_{index}" for index in later_classes)]
    sums = _sums_by_row(scoring, rows, feature, once)
    length, *lifts = chain.look_up(feature.name, sums, [row_id], names)
    has_document = documents.has_document(chain.cells, feature)

    def constant(name: str, index: int) -> Node:
        def at(fold: int, index: int) -> float:
            return float(constants.get((fold, index), {}).get(name, 0.0))

        folds = range(1, len(fitted.log_priors) + 1)
        return chain.by_fold([at(fold, index) - at(fold, 1) for fold in folds])

    def term(index: int, lift: Node) -> Node:
        words = sql(":lift + :length * :x", lift=lift, length=length, x=constant("per_word", index))
        words = or_zero(_scaled(scoring, feature, words, length))
        if not once:
            return words
        absent = _scaled(scoring, feature, constant("per_document", index))
        return nodes.total([words, nodes.case([(has_document, absent)], nodes.integer(0))])

    by_class = [None, *(term(*each) for each in zip(later_classes, lifts, strict=True))]
    contributes = has_document if once else sql(":length IS NOT NULL", length=length)
    return Term(feature.name, by_class, contributes, nodes.NULL)


def matches(scoring: Scoring, rows: Rows, feature: Feature) -> Node:
    """Documents count as matched in the share that their words are known."""
    dialect = scoring.dialect
    token = dialect.exact(ref("token", "found_words"))
    query = scoring.template(
        "word_matches",
        inputs=rows.table,
        has_document=documents.has_document(rows.cells, feature),
        occurrences=documents.occurrences(dialect, scoring.steps, rows, [], feature),
        token=token,
        model=scoring.fitted.tables["words"],
        wanted=among([feature], "model"),
        feature=feature_name(dialect, feature),
        example=dialect.readable(ref("example")),
    )
    return nodes.select([nodes.STAR], scoring.steps.add("word_matches", query))


def _sums_by_row(scoring: Scoring, rows: Rows, feature: Feature, once: bool) -> Node:
    keys = [*scoring.shape.fold, "word"]
    relative = relative_terms(len(scoring.fitted.classes), ref("lift"))
    vocabulary = nodes.select(
        [*nodes.refs(keys), *nodes.named(relative)],
        scoring.steps.add("lifts", _lifts(scoring, feature)),
        group=nodes.refs(keys),
    )
    same = [
        sql("vocabulary.word = :token", token=scoring.dialect.exact(ref("token", "found_words")))
    ]
    same += [sql("vocabulary.fold = found_words.fold")] if scoring.shape.folded else []
    is_bag = documents.is_bag(feature)
    sums = {
        f"nb_{name}": sql("SUM(found_words.times * :x)" if is_bag else "SUM(:x)", x=ref(name))
        for name in relative
    }
    length = sql("SUM(found_words.times)" if is_bag else "COUNT(*)")
    table = scoring.steps.add("vocabulary", vocabulary, about="relative to the first class")
    return nodes.select(
        nodes.named({match_key(0): ref("row_id", "found_words"), "nb_length": length, **sums}),
        nodes.alias(_occurrences(scoring, rows, feature, once), "found_words"),
        joins=[
            nodes.join(nodes.alias(scoring.dialect.small_side(table, "word"), "vocabulary"), same)
        ],
        group=[ref("row_id", "found_words")],
    )


def _occurrences(scoring: Scoring, rows: Rows, feature: Feature, once: bool) -> Node:
    carried = ["row_id", *scoring.shape.fold]
    return documents.occurrences(
        scoring.dialect, scoring.steps, rows, carried, feature, once=once, rough=True
    )


def _lifts(scoring: Scoring, feature: Feature) -> Node:
    return scoring.template(
        "word_lifts", model=scoring.fitted.tables["words"], wanted=among([feature], "model")
    )


def _scaled(scoring: Scoring, feature: Feature, term: Node, length: Node | None = None) -> Node:
    dialect = scoring.dialect
    if feature.weight != 1:
        term = sql(":weight * :term", weight=dialect.double(feature.weight), term=term)
    if feature.damping and length:
        power = nodes.call("POWER", dialect.as_double(length), dialect.double(feature.damping))
        term = sql(":term / :power", term=term, power=power)
    return term
