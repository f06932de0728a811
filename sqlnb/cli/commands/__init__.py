"""The commands. Each is a function: its parameters are its flags, and its docstring is its help."""

import importlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

Command = Callable[..., None]


class CommandGroup(NamedTuple):
    """A command that has commands of its own, as `export` does."""

    name: str
    about: str
    commands: Sequence[Command]


# The commands as `--help` lists them, under the job that they do, each with its module.
JOBS = {
    "Start here": {"train": "train", "predict": "predict", "evaluate": "evaluate"},
    "Judge a model": {
        "cv": "evaluate",
        "compare": "evaluate",
        "report": "evaluate",
        "drift": "drift",
    },
    "Understand a model": {"show": "show", "explain": "explain", "scorecard": "scorecard"},
    "Change what a model has learned": {"update": "train", "forget": "train", "merge": "train"},
    "Keep models": {
        "models": "catalog",
        "history": "catalog",
        "rollback": "catalog",
        "copy": "catalog",
        "drop": "catalog",
    },
    "Bring rows in, and take SQL out": {"load": "catalog", "export": "export"},
}
MODULES = {name: module for job in JOBS.values() for name, module in job.items()}


def named(name: str) -> Command | CommandGroup:
    module = importlib.import_module(f"{__name__}.{MODULES[name]}")
    command: Command | CommandGroup = getattr(module, name)
    return command
