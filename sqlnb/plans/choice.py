"""Which scoring plan is the quicker. The long one is cheap to plan, and the wide one to run."""

from sqlnb.dialects import Dialect
from sqlnb.kinds import KINDS, by_kind
from sqlnb.kinds.contexts import Fitted
from sqlnb.plans.scoring import Wanted

# With this many rows, running the long plan takes longer than planning a far larger wide one.
_MANY_ROWS, _FAR_LARGER = 20_000, 10


def choose_plan(dialect: Dialect, fitted: Fitted, plan: str, wanted: Wanted) -> str:
    features = fitted.spec.scored
    # The wide plan reads its scores twice for reasons among words, so the engine must keep them.
    has_words = any(KINDS[feature.kind].has_many_values for feature in features)
    if wanted.reasons and (wanted.top or (has_words and not dialect.materializes)):
        return "long"
    if plan != "auto":
        return plan
    if fitted.lookups is None:
        return "long"
    # The wide plan keeps each feature's cell, key, terms and amounts as columns of its last step.
    classes = len(fitted.classes)
    each = 2 + wanted.reasons + (classes if wanted.reasons else 0)
    columns = len(features) * each + (joins(fitted) + 4) * (classes + 1)
    fits = joins(fitted) <= dialect.most_joins and columns <= dialect.most_columns
    return "wide" if fits else "long"


def joins(fitted: Fitted) -> int:
    """How many the wide plan makes."""
    return sum(kind.joins(fitted, features) for kind, features in by_kind(fitted.spec.scored))


def is_narrow(dialect: Dialect, fitted: Fitted, rows: int | None) -> bool:
    """Is the wide plan's query small enough to be worth planning, for about this many rows?"""
    most = dialect.most_expressions * (_FAR_LARGER if (rows or 0) >= _MANY_ROWS else 1)
    return (len(fitted.spec.scored) + 2) * len(fitted.classes) <= most
