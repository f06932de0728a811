"""Run once for each format version, to store a model of each kind beside its answers.

It also stores a model with its earlier versions. A file that it has written is never written
again: every later release must open it.
"""

import gzip
import tempfile
import warnings
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import sqlnb
from sqlnb.store import FORMAT_VERSION
from tests import reference
from tests.support import create, posteriors

FOLDER = Path(__file__).parent
# scikit-learn gives the answers of these.
PLAIN = {
    "categorical": {"colour": "categorical", "floor": "categorical"},
    "gaussian": {"size": "gaussian"},
    "multinomial": {"note": "multinomial"},
    "bernoulli": {"note": "bernoulli"},
    "complement": {"note": "complement"},
}
# Of these, the answers are those of the release that stored them.
OTHERS = {
    "binned": {"kinds": {"size": "binned", "day": "binned"}},
    "flag": {"kinds": {"floor": "bernoulli"}},
    "pair": {"kinds": {"colour": "categorical", "floor": "categorical"}, "structure": "tree"},
    "counts": {"kinds": {"floor": "multinomial", "amount": "multinomial"}},
    "weighted": {
        "kinds": {"colour": "categorical", "size": "gaussian", "note": "multinomial"},
        "row_weight": "amount",
        "prior": {"a": 0.5, "b": 0.25, "c": 0.25},
        "ngrams": 2,
        "min_count": 2,
        "stop_words": ["the"],
    },
    "characters": {"kinds": {"note": "multinomial"}, "char_ngrams": 2},
    "tuned": {"features": ["colour", "floor", "size", "note", "day"], "auto": True},
}
# These came with format 2. They learn from the rows of `made_up_with_more`.
NEWER = {
    "ranged": {"kinds": {"size": "ranged"}},
    "nullable": {"features": ["blank", "size"], "missing": "category", "cuts": {"size": [0, 1]}},
    "tables": {"features": ["blank", "size", "time", "p", "q", "r", "s", "t"], "auto": True},
}


def made_up(rows, seed):
    rng = np.random.default_rng(seed)
    codes, shift = rng.integers(3, size=(2, rows))
    words = np.array(["the", "red", "blue", "green", "über", "late", "lost", "paid"])
    return pd.DataFrame(
        {
            "colour": np.array(["red", "Blue", "o'hare"])[(codes + shift) % 3],
            "floor": np.where(rng.random(rows) < 0.8, shift, codes),
            "size": (codes + rng.normal(size=rows)).round(3),
            "note": [" ".join(words[code + rng.integers(6, size=4)]) for code in codes],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(codes + 7 * shift, "D"),
            "amount": rng.choice([0.5, 1, 2], rows),
            "label": np.array(["a", "b", "c"])[codes],
        }
    )


def made_up_with_more(rows, seed):
    """With NULLs and hours that tell, and columns that tell only as a pair or as a triple."""
    frame, rng = made_up(rows, seed), np.random.default_rng(seed + 10)
    is_a, is_b = frame["label"] == "a", frame["label"] == "b"
    p, r, s = rng.random((3, rows)) < 0.5
    hours = rng.integers(30, size=rows) * 24 + rng.integers(16, size=rows) + 8 * is_b
    return frame.assign(
        blank=frame["colour"].mask(rng.random(rows) < 0.1 + 0.5 * is_a),
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
        p=p,
        q=p ^ is_a ^ (rng.random(rows) < 0.15),
        r=r,
        s=s,
        t=r ^ s ^ is_b ^ (rng.random(rows) < 0.1),
    )


def store(con):
    learned, new = made_up_with_more(300, 1), made_up_with_more(20, 2)
    create(con, "learned", learned)
    create(con, "new", new)
    answers = {}
    for name, options in (
        {n: {"kinds": kinds} for n, kinds in PLAIN.items()} | OTHERS | NEWER
    ).items():
        options = {"features": list(options.get("kinds", ())), "var_smoothing": 0} | options
        model = sqlnb.train(con, "learned", target="label", name=name, **options)
        model.update("new", batch="first").forget("new")
        is_plain = name in PLAIN
        answers[name] = (
            reference.posteriors(learned, new, "label", PLAIN[name])
            if is_plain
            else posteriors(model, "new")
        ).tolist()
    create(con, "answers", pd.DataFrame({"name": list(answers), "p": list(answers.values())}))


def store_versions(con):
    """Three versions of one model, each of which has learned from 100 more rows."""
    learned = made_up(300, 1)
    options = {"target": "label", "features": ["colour"], "name": "kept", "keep_versions": 2}
    sqlnb.train(con, learned[:100], **options).update(learned[100:200]).update(learned[200:])
    create(con, "learned", learned)
    create(con, "new", made_up(20, 2))


def write_once(name, fill):
    packed = FOLDER / f"{name}.duckdb.gz"
    if packed.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "models.duckdb"
        with duckdb.connect(path, config={"storage_compatibility_version": "v1.5.0"}) as con:
            fill(con)
        packed.write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sqlnb.SqlnbWarning)
    write_once(f"format_{FORMAT_VERSION}", store)
    write_once("versions", store_versions)
