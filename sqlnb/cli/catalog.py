"""`load`, `models` and `drop`."""

from typing import Annotated

import typer

import sqlnb
from sqlnb.cli import messages, printing
from sqlnb.cli.options import Database, Files, FormatOption, Replace, Text, option
from sqlnb.engines.readers import reader_for
from sqlnb.errors import UsageError


def load(
    file: Annotated[str, typer.Argument(help="A file or glob; - is standard input.")],
    table: Annotated[str, option("NAME", "The table to make.")],
    files: Files,
    database: Database,
    replace: Replace = False,
) -> None:
    """Read a file into a table.

    It takes CSV and its like, Parquet, JSON Lines and Excel.

    Example:
      sqlnb load data/cars_train.csv --table cars_train
    """
    with database.connected("create") as connection:
        loaded = sqlnb.load(connection, file, table=table, replace=replace, **files.keywords())
        columns = reader_for(loaded, connection).columns
    rows = [{"column": each.name, "type": each.type} for each in columns]
    messages.progress.stop()
    printing.records(rows[:60])
    if rows[60:]:
        printing.line(f"... and {len(rows) - 60:,} more columns.")


def models(database: Database, how: FormatOption = None) -> None:
    """List the stored models.

    Example:
      sqlnb models
    """
    with database.connected("read") as connection:
        found = sqlnb.models(connection, schema=database.schema)

    def draw() -> None:
        if found:
            printing.records(found)
        else:
            messages.say("There are no models yet. Make one with `sqlnb train`.")

    printing.show_result(found, how, found, draw)


def drop(
    database: Database,
    name: Annotated[Text, typer.Argument(metavar="[MODEL]", help="The same as --model.")] = None,
    model: Annotated[Text, option("NAME", "The model. Default: the only one, or 'model'.")] = None,
) -> None:
    """Remove a model and its tables.

    Example:
      sqlnb drop --model cars
    """
    if name is not None and model is not None:
        raise UsageError("Name one model to drop.")
    with database.connected("write") as connection:
        sqlnb.drop(connection, model if name is None else name, schema=database.schema)
