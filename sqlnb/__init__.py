"""Naive Bayes as SQL. These names are the whole public API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlnb.api.catalog import drop, load, models, open_model
    from sqlnb.api.copying import copy
    from sqlnb.api.merging import merge
    from sqlnb.api.model import Model
    from sqlnb.api.scripts import train_sql
    from sqlnb.api.training import train
    from sqlnb.api.validating import cross_validate
    from sqlnb.errors import SqlnbError, SqlnbWarning
    from sqlnb.results.description import Description
    from sqlnb.results.drift import Drift
    from sqlnb.results.evaluation import CrossValidation, Evaluation
    from sqlnb.sources import Query

# Each is imported at its first use, so that a command loads only what it runs.
_MODULES = {
    "CrossValidation": "results.evaluation",
    "Description": "results.description",
    "Drift": "results.drift",
    "Evaluation": "results.evaluation",
    "Model": "api.model",
    "Query": "sources",
    "SqlnbError": "errors",
    "SqlnbWarning": "errors",
    "copy": "api.copying",
    "cross_validate": "api.validating",
    "drop": "api.catalog",
    "load": "api.catalog",
    "merge": "api.merging",
    "models": "api.catalog",
    "open_model": "api.catalog",
    "train": "api.training",
    "train_sql": "api.scripts",
}
__all__ = [
    "CrossValidation",
    "Description",
    "Drift",
    "Evaluation",
    "Model",
    "Query",
    "SqlnbError",
    "SqlnbWarning",
    "copy",
    "cross_validate",
    "drop",
    "load",
    "merge",
    "models",
    "open_model",
    "train",
    "train_sql",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'sqlnb' has no attribute {name!r}")
        return getattr(importlib.import_module(f"sqlnb.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
