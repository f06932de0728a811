"""The rows to score, how they are told apart, and the answers that either plan gives for them.

Where the engine can keep a numbering, rows are numbered. Elsewhere a row is known by a key that
the user names or, with no key, by its own values: rows that are alike are then scored once.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sqlnb.errors import SqlnbError
from sqlnb.kinds.fitted import ModelQuery
from sqlnb.query import keys, nodes
from sqlnb.query.dialect import Dialect
from sqlnb.query.keys import Cell
from sqlnb.query.nodes import Node, ref, sql
from sqlnb.query.source import SOURCE, Inputs, Source, project
from sqlnb.query.steps import Names
from sqlnb.scoring.plan import Plan
from sqlnb.spec import Column, columns_of

# Scores this close to the best tie with it, and the first of those classes wins.
TIE = 1e-9
# The log prior of a class that a fold's training rows lack.
ABSENT = -1e300
_FEW_CLASSES = 8


class ScoredRows:
    """The start of a scoring query: the model's classes, and the source's rows."""

    def __init__(
        self,
        dialect: Dialect,
        plan: Plan,
        source: Source,
        *,
        keeps_all: bool = False,
        by_class: bool = False,
        with_actual: bool = False,
        id_column: str | None = None,
        model: ModelQuery | None = None,
    ) -> None:
        """Start the query of a source. `id_column` is a unique key of it.

        With `keeps_all`, the result is to have every column of the source; with `by_class`, several
        rows for each of its rows; and `with_actual`, the rows have labels.
        """
        # Under lateral steps, the source's row has none of our columns, unless it must be numbered.
        is_untouched = dialect.has_lateral_steps and plan.is_wide and not by_class
        is_untouched = is_untouched and (id_column is not None or not plan.worded)
        has_unnamed = keeps_all and not source.described
        self._is_packed = has_unnamed and dialect.drops_columns and not is_untouched
        if self._is_packed:
            source = replace(source, table=dialect.packed(source.table))
        fitted = plan.fitted
        self.dialect, self.plan, self.fitted, self.source = dialect, plan, fitted, source
        self.keeps_all = keeps_all
        self.model = model or ModelQuery.start(dialect, fitted, source.table)
        self.steps = self.model.steps
        self.cells = source.cells(columns_of(fitted.spec.scored))
        self.names = Names(column.name for column in source.columns)
        # An export's steps are joined beside the source's row, which a filter on a view can reach.
        self.is_lateral = dialect.has_lateral_steps and plan.is_wide and not source.described
        # Can our columns travel beside the source's, and be left behind at the end?
        self.can_carry = not has_unnamed or dialect.drops_columns
        self._id_column = id_column
        self.is_numbered = id_column is None and self.can_carry and bool(dialect.row_number())
        self.has_unique_ids = self.is_numbered or id_column is not None
        # The names of our own columns in `identified`.
        self.helpers = [self.names.new("nb_row_id")] if self.is_numbered else []
        self.fold = source.cell(fitted.fold.name) if fitted.fold else None
        self.label = source.cell(fitted.spec.target.name) if with_actual else None

    def of(self, batch: Source) -> Self:
        """Return some of the rows, to be scored all at once within the same query."""
        plan = replace(self.plan, batch_rows=None)
        return type(self)(self.dialect, plan, batch, with_actual=bool(self.label), model=self.model)

    @functools.cached_property
    def identified(self) -> tuple[Node, Node]:
        """A table of all the source's rows, and a row's id in it."""
        dialect = self.dialect
        if self._id_column is not None:
            return self.source.table, nodes.column(self._id_column, SOURCE)
        number = dialect.row_number()
        if not self.is_numbered or number is None:
            cells = [*self.cells.values(), *filter(None, (self.fold, self.label))]
            if len(cells) > dialect.most_compared:
                raise SqlnbError(
                    f"On {dialect.name}, a model of more than {dialect.most_compared} columns "
                    "needs --id COL, a unique key of the table to score."
                )
            key = dialect.row_key(keys.identity(dialect, cells))
            if self.plan.worded and dialect.tokenizer:
                key = dialect.tokenizer.short_key(key)
            if not self.source.described:
                return self.source.table, key
            # Named once, a table or the user's query may be read once, however many steps use it.
            return self.steps.add("source_rows", self.source.everything), key
        [name] = self.helpers
        # A table that numbers its own rows needs no copy, and no single thread to count them.
        own = self.source.position and ref(self.source.position, SOURCE)
        query = self.source.in_parts(nodes.alias(own or number, name))
        return self.steps.add("numbered", query, materialized=not own), ref(name, SOURCE)

    def star(self, helpers: Sequence[str]) -> Node:
        """Return every column of a source that is only named, from a step that has ours too."""
        return (self.dialect.unpacked if self._is_packed else nodes.star)(SOURCE, helpers)

    def in_order(self) -> tuple[Node, str]:
        """Return a step of the source's rows, and the name of a column that keeps their order.

        Unlike `identified`, it is read only once, so the engine need not keep a copy of it.
        """
        name, own = self.names.new("nb_order"), self.source.position
        number = ref(own, SOURCE) if own else sql("ROW_NUMBER() OVER ()")
        query = self.source.in_parts(nodes.alias(number, name))
        about = "The joins below would lose the rows' order."
        return self.steps.add("numbered", query, about=about), name

    @functools.cached_property
    def once(self) -> Inputs:
        """One row for each `row_id`, with its features, and its `fold` and `actual` if any."""
        steps, (table, row_id) = self.steps, self.identified
        ours = {"row_id": row_id}
        if self.fold:
            ours["fold"] = self.fold_value
        if self.label:
            ours["actual"] = self.actual
        rows = project(steps, "inputs", nodes.alias(table, SOURCE), ours, self.cells)
        if self.has_unique_ids:
            return rows
        copies = sql(
            """SELECT inputs.*, ROW_NUMBER() OVER (PARTITION BY row_id ORDER BY row_id)
                   AS copy_number
               FROM :inputs AS inputs""",
            inputs=rows.table,
        )
        first = nodes.select(
            [nodes.STAR], steps.add("copies", copies), where=[sql("copy_number = 1")]
        )
        about = "Rows that are alike are scored once, and joined back by their values."
        return Inputs(steps.add("distinct_inputs", first, about=about), rows.cells)

    @property
    def fold_value(self) -> Node:
        assert self.fold is not None
        return keys.comparable(self.dialect, self.fold)

    def fold_place(self, cell: Cell) -> Node:
        """Return the place, from 1, of the fold in this cell, which is one of the model's."""
        fitted = self.fitted
        assert fitted.fold is not None
        if cell.column.type in ("INTEGER", "BIGINT"):
            first, last = int(fitted.folds[0]), int(fitted.folds[-1])
            if last - first + 1 == len(fitted.folds) and first >= 0:
                return sql(":fold - :first + 1", fold=cell.node, first=nodes.integer(first))
        return self._index(cell, fitted.fold, fitted.folds)

    @property
    def actual(self) -> Node:
        """The index of the row's own class, or 0 if the model doesn't know it."""
        assert self.label is not None
        return self._index(self.label, self.fitted.spec.target, self.fitted.classes)

    def join_back(self, table: Node, name: str, *also: Node, left: bool = False) -> Node:
        """Return a join of a step that has a `row_id` to `identified`."""
        same = nodes.equal(ref("row_id", name), self.identified[1])
        return nodes.join(nodes.alias(table, name), [same, *also], left=left)

    def to_aggregate(self, answers: Node) -> Node:
        """Return a step of the rows' answers, for a query that will aggregate them.

        Pasted into that query, those of text or of many classes can take DuckDB minutes to plan.
        """
        is_apart = len(self.fitted.classes) > _FEW_CLASSES or bool(self.plan.worded)
        return self.steps.add("scored", self.dialect.fence(answers), materialized=is_apart or None)

    def _index(self, cell: Cell, stored: Column, texts: Sequence[str]) -> Node:
        position = self.dialect.position(*keys.matcher(self.dialect, cell, stored, texts))
        return sql(":position - 1", position=position)


@dataclass
class Answers:
    """What a plan found for each row, as expressions for a SELECT from `table` and `joins`."""

    table: Node
    joins: list[Node]
    # The predicted class: its index from 1, the class itself, and its posterior.
    choice: Node
    prediction: Node
    confidence: Node
    probabilities: dict[str, Node] = field(default_factory=dict)
    log_odds: Node = nodes.NULL
    # Of a model that is a scorecard: the sum of the row's lines.
    points: Node = nodes.NULL
    has_evidence: Node = nodes.TRUE
    # With --top: the rank of this class, and the confidence of the row's likeliest one.
    class_rank: Node | None = None
    best_confidence: Node | None = None
    reasons: list[Node] = field(default_factory=list)
    # These two are NULL where the model doesn't know the row's label.
    actual_probability: Node = nodes.NULL
    actual_rank: Node = nodes.NULL
    # The names of our own columns in `table`, which stand beside the source's.
    helpers: Sequence[str] = ()
    # What puts the rows back in the source's order, if joins have lost it.
    order: Sequence[Node] = ()
    # The columns that each of the wide plan's steps adds, for a function, which has no steps.
    steps: Sequence[Mapping[str, Node]] = ()
    # The place among those of the step that adds up the scores.
    scores_step: int = 0

    def carried(self, name: str) -> tuple["Answers", dict[str, Node]]:
        """Return the same answers as columns of a step with this name, and those columns."""
        columns: dict[str, Node] = {}

        def carry(value: Node) -> Node:
            if value is nodes.NULL or value is nodes.TRUE:
                return value
            columns[f"answer_{len(columns) + 1}"] = value
            return ref(f"answer_{len(columns)}", name)

        answers = [(key, x) for key, x in vars(self).items() if key != "table"]
        own: dict[str, Any] = {key: carry(x) for key, x in answers if isinstance(x, Node)}
        own["probabilities"] = {label: carry(x) for label, x in self.probabilities.items()}
        return Answers(nodes.NULL, [], reasons=list(map(carry, self.reasons)), **own), columns


def rounded(dialect: Dialect, amount: Node) -> Node:
    """Return an amount in whole `TIE`s, so that rounding errors don't decide an order."""
    return dialect.nearest_whole(sql(":x * :scale", x=amount, scale=dialect.double(round(1 / TIE))))
