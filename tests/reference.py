"""The right answers, from scikit-learn: one of its models for each column, and the prior once."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

WORD_MODELS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}


def posteriors(train, test, target, kinds, **settings):
    """Rows by classes, in sorted order."""
    return softmax(log_scores(train, test, target, kinds, **settings), axis=1)


def log_scores(train, test, target, kinds, *, alpha=1.0, weight=None, prior="empirical", **words):
    classes = sorted(train[target].unique())
    weights = train[weight].to_numpy(float) if weight else np.ones(len(train))
    shares = np.array([weights[train[target].to_numpy() == label].sum() for label in classes])
    shares = np.ones(len(classes)) if prior == "uniform" else shares
    scores = np.tile(np.log(shares / shares.sum()), (len(test), 1))
    for column, kind in kinds.items():
        known, asked = train[column].notna().to_numpy(), test[column].notna().to_numpy()
        if not known.any() or not asked.any():
            continue
        data = train[column][known], train[target][known], weights[known], test[column][asked]
        if kind == "categorical":
            scores[asked] += _categorical(*data, classes, alpha)
        elif kind == "gaussian":
            scores[asked] += _gaussian(*data, classes)
        else:
            scores[asked] += _words(*data, classes, alpha, kind, words)
    return scores


def _likelihoods(model, x, y, weights, asked, classes):
    model.partial_fit(x, _codes(y, classes), classes=range(len(classes)), sample_weight=weights)
    prior = 0 if isinstance(model, ComplementNB) and classes[1:] else model.class_log_prior_
    return model.predict_joint_log_proba(asked) - prior


def _codes(values, known):
    return pd.Index(known, dtype=object).get_indexer(pd.Index(values, dtype=object))


def _categorical(x, y, weights, asked, classes, alpha):
    values = list(dict.fromkeys(x))
    codes = _codes(asked, values)
    model = CategoricalNB(alpha=alpha, fit_prior=False)
    terms = _likelihoods(
        model, _codes(x, values)[:, None], y, weights, codes.clip(0)[:, None], classes
    )
    return np.where(codes[:, None] < 0, 0, terms)


def _gaussian(x, y, weights, asked, classes):
    x, asked, terms = x.to_numpy(float)[:, None], asked.to_numpy(float)[:, None], []
    for label in classes:
        own = (y == label).to_numpy(bool) if (y == label).any() else np.ones(len(y), bool)
        model = GaussianNB(var_smoothing=0).fit(x[own], np.zeros(own.sum()), weights[own])
        terms.append(model.predict_joint_log_proba(asked)[:, 0])
    return np.column_stack(terms)


def _words(x, y, weights, asked, classes, alpha, kind, words):
    vectorizer = CountVectorizer(**words)
    try:
        counts = vectorizer.fit_transform(x)
    except ValueError:  # There is no word, or none is left.
        return 0
    model = WORD_MODELS[kind](alpha=alpha, fit_prior=False)
    return _likelihoods(model, counts, y, weights, vectorizer.transform(asked), classes)


def predictions(scores, classes):
    """The first of the classes that tie with the best."""
    return [classes[np.argmax(row >= row.max() - 1e-9)] for row in scores]
