"""Turning functions into commands, with shared groups of options and one error handler."""

import dataclasses
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from sqlnb.cli import messages
from sqlnb.errors import SqlnbError, UsageError

Command = Callable[..., None]
_VERBOSE = inspect.Parameter(
    "verbose",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool, typer.Option("--verbose", help="Print each SQL statement with its time.")
    ],
)


def application(commands: Iterable[Command | typer.Typer]) -> typer.Typer:
    app = group(
        "sqlnb", "Naive Bayes as SQL: train, predict and explain where the rows already are.", []
    )
    app.callback()(_main_options)
    for command in commands:
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            _add(app, command)
    return app


def group(name: str, about: str, commands: Sequence[Command]) -> typer.Typer:
    """A command with commands of its own."""
    app = typer.Typer(
        name=name,
        help=about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in commands:
        _add(app, command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("sqlnb", version("sqlnb"))
        raise typer.Exit


def _main_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def _add(app: typer.Typer, command: Command) -> None:
    """A parameter whose type is a dataclass stands for that class's fields, as options."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()  # type: ignore[arg-type]
        else:
            parameters.append(parameter)

    def run(verbose: bool, **values: Any) -> None:
        with messages.printed(verbose):
            status = _status_of(lambda: command(**_grouped(values, groups)))
        if status:
            raise typer.Exit(status)

    flat = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*parameters, _VERBOSE)]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    about, _, examples = inspect.cleandoc(command.__doc__ or "").partition("\n\nExample")
    # \b keeps the lines of an example as they are.
    text = f"{about}\n\n\b\nExample{examples}"
    app.command(command.__name__, help=text, short_help=about.partition("\n\n")[0])(run)


def _grouped(values: dict[str, Any], groups: Mapping[str, Any]) -> dict[str, Any]:
    for name, group_type in groups.items():
        fields = {field.name: values.pop(field.name) for field in dataclasses.fields(group_type)}
        values[name] = group_type(**fields)
    return values


def _status_of(work: Callable[[], None]) -> int:
    try:
        work()
        sys.stdout.flush()
    except SqlnbError as error:
        messages.say(str(error), "Error")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        messages.say("Interrupted. What was not finished has been undone.")
        return 130
    except BrokenPipeError:
        # The reader has all it wants. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError, UnicodeError) as error:
        messages.say(str(error) or "Out of memory. Give a lower --memory-limit.", "Error")
        return 1
    return 0
