"""The keywords that the public calls take, and the checks that need no database.

Each keyword is a flag's name. One that is missing or None takes its default.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from sqlnb.errors import UsageError, not_found, quoted
from sqlnb.spec import Settings

DEFAULT_SCHEMA = "nb"
DEFAULT_NAME = "model"

Names = str | Sequence[str]
Label = object
_T = TypeVar("_T")


class FileOptions(TypedDict, total=False):
    columns: Names | None
    header: bool | None
    delimiter: str | None
    decimal: str | None
    quote: str | None
    skip: int | None
    encoding: str | None
    na: Names | None
    sheet: str | None
    date_format: str | None
    text: Names | None


class SourceOptions(FileOptions, total=False):
    relabel: Mapping[Any, Any] | Names | None


class ModelOptions(SourceOptions, total=False):
    features: Names | None
    exclude: Names | None
    kinds: Mapping[str, str] | None
    alpha: float | None
    prior: str | Mapping[Any, float] | None
    row_weight: str | None
    variance: str | None
    var_smoothing: float | None
    ngrams: int | None
    # The longest run of characters: for every text column, or for each one named.
    char_ngrams: int | Mapping[str, int] | None
    min_count: int | None
    max_words: int | None
    stop_words: Names | None
    fit_weights: bool | None
    structure: str | None
    calibrate: bool | None
    auto: bool | None
    seed: int | None
    group: str | None
    time: str | None
    missing: str | None
    # For each column named: its cut points, and its direction, which is "up" or "down".
    cuts: Mapping[str, str | Iterable[object]] | None
    monotone: Mapping[str, str] | None
    positive: Label | None
    max_pairs: int | None


class DecisionOptions(TypedDict, total=False):
    positive: Label | None
    threshold: float | None
    # A source with the columns actual, predicted and cost, or {(actual, predicted): cost}.
    costs: object
    plan: str | None


class CompareOptions(DecisionOptions, SourceOptions, total=False):
    row_weight: str | None


class EvaluateOptions(CompareOptions, total=False):
    by: str | None


class RowOptions(DecisionOptions, total=False):
    keep: Names | None
    probabilities: bool | None
    prefix: str | None


class ValidationOptions(ModelOptions, RowOptions, total=False):
    fold_column: str | None
    folds: int | None
    split: str | None
    detail: bool | None
    by: str | None
    # A date or a number, as the `time` column has, or the text of one.
    test_from: object


class ColumnOptions(RowOptions, total=False):
    top: int | None
    reasons: int | None
    min_confidence: float | None
    limit: int | None
    # BASE,ODDS,PDO, as text or as three numbers.
    points: str | Sequence[float] | None
    with_version: bool | None


class TrainingOptions(ModelOptions, ColumnOptions, total=False):
    pass


class PredictOptions(ColumnOptions, FileOptions, total=False):
    pass


def check_keywords(given: Mapping[str, object], known: type) -> None:
    for keyword, value in given.items():
        if keyword not in known.__annotations__:
            raise UsageError(not_found("option", keyword, known.__annotations__))
        if keyword in ("by", "fold_column", "group", "row_weight", "time"):
            check_one_column(keyword, value)


def check_one_column(keyword: str, value: object) -> None:
    if not isinstance(value, str | None):
        raise UsageError(f"{flag(keyword)} takes the name of one column, not {value!r}.")


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def given(value: _T | None, default: _T) -> _T:
    return default if value is None else value


def listed(names: Names | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def split(items: Names | None, is_whole: Iterable[str] = ()) -> list[str]:
    """Names given by commas or one by one. An item in `is_whole` may hold commas itself."""
    whole = {name.casefold() for name in is_whole}
    names: list[str] = []
    for item in listed(items):
        parts = [item] if item.casefold() in whole else item.split(",")
        names += [part if part.casefold() in whole else part.strip() for part in parts]
    return [name for name in names if name]


def choice(keyword: str, value: str | None, choices: Sequence[str]) -> str:
    """The first of the choices is the default."""
    if value is None:
        return choices[0]
    if str(value).lower() not in choices:
        raise UsageError(not_found(flag(keyword), str(value), choices))
    return value.lower()


def number(keyword: str, value: Any, least: float, most: float = math.inf) -> float:
    try:
        amount = float(value)
    except (TypeError, ValueError):
        amount = math.nan
    if not (least <= amount <= most and math.isfinite(amount)):
        raise UsageError(f"{flag(keyword)} must be a number {_range(least, most)}, not {value!r}.")
    return amount


def whole(keyword: str, value: Any, least: int, most: float = math.inf) -> int:
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise UsageError(
            f"{flag(keyword)} must be a whole number {_range(least, most)}, not {value!r}."
        )
    return int(value)


def _range(least: float, most: float) -> str:
    return f"of {least:g} or more" if most == math.inf else f"from {least:g} to {most:,g}"


def settings_from(options: ModelOptions) -> Settings:
    default = Settings()
    alpha = number("alpha", given(options.get("alpha"), default.alpha), 0, 1e12)
    smoothing = given(options.get("var_smoothing"), default.var_smoothing)
    most = options.get("max_words")
    return Settings(
        alpha=alpha,
        prior=_prior(given(options.get("prior"), default.prior)),
        variance=choice("variance", options.get("variance"), ("population", "sample")),
        var_smoothing=number("var_smoothing", smoothing, 0, 1e12),
        min_count=whole("min_count", given(options.get("min_count"), default.min_count), 1),
        max_words=None if most is None else whole("max_words", most, 1),
    )


def seed_from(options: ModelOptions) -> int:
    return whole("seed", given(options.get("seed"), 0), 0)


def wants_tree(options: ModelOptions) -> bool:
    return choice("structure", options.get("structure"), ("naive", "tree")) == "tree"


def wants_weights(options: ModelOptions) -> bool:
    return any(options.get(keyword) for keyword in ("auto", "fit_weights", "calibrate"))


def wants_tables(options: ModelOptions) -> bool:
    """`--auto` fits a score to each cell, unless it is told to fit nothing to each term."""
    return bool(options.get("auto") and given(options.get("fit_weights"), True))


def max_psi_from(max_psi: float | None) -> float:
    return number("max_psi", given(max_psi, 0.2), 0)


def label_text(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _prior(prior: str | Mapping[Any, float]) -> str | dict[str, float]:
    if isinstance(prior, str) and "=" not in prior:
        if prior.lower() in ("empirical", "uniform"):
            return prior.lower()
        raise UsageError(f"--prior is empirical, uniform or CLASS=P,..., not {quoted(prior)}.")
    pairs = _shares(prior) if isinstance(prior, str) else prior.items()
    shares = {label_text(label): number("prior", share, 0, 1) for label, share in pairs}
    if not all(shares.values()):
        raise UsageError("Each probability in --prior must be above 0.")
    if not math.isclose(sum(shares.values()), 1, abs_tol=1e-6):
        raise UsageError(f"The probabilities in --prior sum to {sum(shares.values()):g}, not 1.")
    return shares


def _shares(text: str) -> list[tuple[str, Any]]:
    """A class may hold commas and equals signs; a probability holds neither."""
    pairs = re.findall(r"(.*?)=\s*([-+.\deE]+)\s*(?:,\s*|$)", text, re.DOTALL)
    if not pairs or not text.rstrip(", ").endswith(pairs[-1][1]):
        raise UsageError(f"--prior takes CLASS=P,..., such as no=0.7,yes=0.3, not {quoted(text)}.")
    return pairs
