"""`predict` and `evaluate`."""

from typing import Annotated

import sqlnb
from sqlnb.cli import metrics, printing
from sqlnb.cli.options import (
    Columns,
    Database,
    Decision,
    FormatOption,
    Into,
    LabelledRows,
    ModelToRead,
    Rows,
    Text,
    option,
)
from sqlnb.engines.readers import reader_for
from sqlnb.results.base import figures


def predict(
    rows: Rows,
    columns: Columns,
    destination: Into,
    database: Database,
    output: Annotated[Text, option("FILE", "Write a .csv, .parquet, .jsonl or .xlsx.")] = None,
    model: ModelToRead = None,
    how: FormatOption = None,
) -> None:
    """Add a prediction and its confidence to each row.

    Examples:
      sqlnb predict --table cars_test
      sqlnb predict --table cars_test --probabilities --into scored
    """
    source, keywords = rows.source(), rows.keywords() | columns.keywords() | destination.keywords()
    with database.connected("read" if destination.into is None else "write") as connection:
        opened = sqlnb.open_model(connection, model, schema=database.schema)
        result = opened.predict(source, output=output, **keywords)
        if destination.into is None and output is None:
            printing.show_rows(
                reader_for(result, connection),
                how,
                from_column=(columns.prefix or "") + "prediction",
            )


def evaluate(
    rows: LabelledRows,
    decision: Decision,
    database: Database,
    model: ModelToRead = None,
    how: FormatOption = None,
) -> None:
    """Compare a model's predictions with the rows' labels.

    Example:
      sqlnb evaluate --table cars_test
    """
    source = rows.source()
    with database.model(model) as opened:
        result = opened.evaluate(source, **rows.keywords(), **decision.keywords())
    printing.show_result(result, how, [figures(result)], lambda: metrics.draw_evaluation(result))
