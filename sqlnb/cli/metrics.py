"""Evaluations, as tables that a person can read."""

from sqlnb import CrossValidation, Evaluation
from sqlnb.cli import printing
from sqlnb.errors import plural
from sqlnb.options import label_text
from sqlnb.results.base import figures

_CLASSES_IN_A_MATRIX = 10


def draw_validation(result: CrossValidation) -> None:
    printing.heading(
        f"Mean accuracy {result.mean_accuracy:.4f} (deviation {result.std_accuracy:.4f}) over "
        f"{plural(len(result.folds), 'fold')}. "
        f"The prior alone gets {result.baseline_accuracy:.4f}.",
        first=True,
    )
    printing.line()
    printing.records(printing.labelled(result.folds, "fold"), 30)
    printing.line()
    printing.line(
        f"The best fold, {result.best_fold}, got {result.best_accuracy:.4f}: "
        "it is only the luckiest."
    )
    if result.pooled:
        printing.line()
        draw_evaluation(result.pooled)


def draw_evaluation(result: Evaluation) -> None:
    right = round(result.accuracy * result.rows)
    printing.heading(
        f"Accuracy {result.accuracy:.4f}: {right:,} of {result.rows:,} rows are right.", first=True
    )
    printing.line()
    found = figures(result)
    printing.records(
        [
            {"metric": name, "model": value, "prior alone": found.get(f"baseline_{name}")}
            for name, value in found.items()
            if name not in ("rows", "positive") and not name.startswith("baseline_")
        ]
    )
    printing.line()
    printing.records(printing.labelled(result.classes, "class"), 80)
    _draw_confusion(result)
    if len(result.top_k) > 1:
        printing.heading("The right class is among the likeliest k")
        printing.records(result.top_k)
    printing.heading("Rows kept at each --min-confidence")
    printing.records(result.coverage[1:], min_confidence=".2f", share=".1%")
    if result.thresholds and result.lift:
        positive = label_text(result.positive)
        printing.heading(f"Predicting {positive!r} at each --threshold")
        printing.records(result.thresholds, threshold=".2f")
        printing.heading(f"Lift for {positive!r}, by tenths of the rows from the highest score")
        printing.records(
            result.lift, rows=",.0f", positives=",.0f", lift=".2f", cumulative_lift=".2f"
        )


def _draw_confusion(result: Evaluation) -> None:
    labels = [row["class"] for row in result.classes]
    if len(labels) > _CLASSES_IN_A_MATRIX:
        mistakes = [row for row in result.confusion if row["actual"] != row["predicted"]]
        if mistakes:
            printing.heading("Commonest confusions")
            mistakes.sort(key=lambda row: -row["rows"])
            printing.records(printing.labelled(mistakes, "actual", "predicted"), 15)
        return
    counts = {(row["actual"], row["predicted"]): row["rows"] for row in result.confusion}
    printing.heading("Confusion matrix")
    printing.table(
        ["actual \\ predicted", *map(label_text, labels)],
        ([label_text(a), *(f"{counts.get((a, p), 0):,}" for p in labels)] for a in labels),
        [False, *(True for _ in labels)],
    )
