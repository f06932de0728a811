"""The command line: parse, call the public API, print."""

import importlib

import typer

from sqlnb.cli import commands

# Each command's module, in the order of `--help`.
_MODULES = {
    "load": "catalog",
    "train": "training",
    "predict": "scoring",
    "evaluate": "scoring",
    "cv": "training",
    "show": "describing",
    "explain": "explaining",
    "drift": "monitoring",
    "report": "reporting",
    "update": "learning",
    "forget": "learning",
    "merge": "learning",
    "models": "catalog",
    "copy": "copying",
    "drop": "catalog",
    "export": "exporting",
}


def application(wanted: str = "") -> typer.Typer:
    """If `wanted` is a command, with that one alone: each takes time to import and to build."""
    return commands.application(
        getattr(importlib.import_module(f"sqlnb.cli.{_MODULES[name]}"), name)
        for name in ([wanted] if wanted in _MODULES else _MODULES)
    )
