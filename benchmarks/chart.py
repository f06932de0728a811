"""The ratios of `speed` as a picture."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

AHEAD, BEHIND, INK = "#1f6fb2", "#c44a12", "#1c2430"


def draw(ratios: Mapping[str, Sequence[float]], path: Path) -> None:
    """For each job: a bar to the median of its ratios, and a line over their range."""
    figure = Figure((7.5, 1.1 + 0.27 * len(ratios)), dpi=120, layout="constrained")
    axes = figure.subplots()
    for place, found in enumerate(ratios.values()):
        median = statistics.median(found)
        axes.barh(place, median - 1, left=1, height=0.65, color=AHEAD if median >= 1 else BEHIND)
        axes.hlines(place, min(found), max(found), INK, linewidth=1)
        axes.text(max(*found, 1) * 1.05, place, f"{median:.1f}×", va="center", color=INK)
    every = [ratio for found in ratios.values() for ratio in found]
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.25, 0.5, 1, 2, 4, 8, 16, 32], [f"{tick:g}×" for tick in ticks])
    axes.set_xlim(min(*every, 1) / 1.2, max(*every, 1) * 1.4)
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_ylim(len(ratios) - 0.4, -0.6)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.axvline(1, color=INK, linewidth=1)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_title("Times as fast as scikit-learn: median and range", loc="left")
    figure.savefig(path, metadata={"Software": None})
