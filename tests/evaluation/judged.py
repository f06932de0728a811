"""Rows to judge models on, and scikit-learn's figures for them."""

import datetime

import numpy as np
import pandas as pd
from sklearn import metrics


def customers(count, seed=0, classes=("no", "yes")):
    random = np.random.default_rng(seed)
    codes = random.integers(len(classes), size=count)
    first = datetime.date(2023, 1, 1)
    return pd.DataFrame(
        {
            "x": random.normal(codes),
            "plan": [f"p{code + random.integers(3)}" for code in codes],
            "region": random.choice(["north", "North", "", "it's <b>", None], count),
            "day": [first + datetime.timedelta(int(n)) for n in random.integers(600, size=count)],
            "w": random.integers(4, size=count),
            "y": np.array(classes)[codes],
        }
    )


def area(rows, classes):
    """Of rows that have `y` and each class's probability. Each class is set against the rest."""
    ranked = [label for label in classes if 0 < (rows.y == label).sum() < len(rows)]
    areas = [metrics.roc_auc_score(rows.y == c, rows[f"probability_{c}"].round(12)) for c in ranked]
    return np.mean(areas) if areas else None


def losses(rows):
    return np.array([-np.log(row[f"probability_{row.y}"]) for _, row in rows.iterrows()])


def expanded(rows):
    return rows.loc[rows.index.repeat(rows.w)].reset_index(drop=True)
