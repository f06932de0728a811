"""An engine's lazy result, read in batches: for printing, or for another engine."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import duckdb

from sqlnb.engines.base import Batch, is_instance
from sqlnb.engines.duckdb import columns_of, plain_errors
from sqlnb.spec import NUMERIC, TEMPORAL, Column

_Item = TypeVar("_Item")
_BATCH = 10_000
# An empty text is quoted, and a NULL is not.
_NEEDS_QUOTES = re.compile(r'^$|[",\r\n]')
# Each is finished by the query of the rows, in parentheses.
_TEXTS = "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM "
_JSON_LINE = "SELECT CAST(TO_JSON(STRUCT_PACK(*COLUMNS(*))) AS VARCHAR) FROM "
# Values of these families never need quotes.
_PLAIN = (*NUMERIC, "boolean", *TEMPORAL)


class Reader(ABC):
    columns: Sequence[Column]

    @abstractmethod
    def texts(self, most: int | None = None) -> Iterator[Batch]:
        """The rows, or the first of them, with each cell as text."""

    @abstractmethod
    def json_lines(self) -> Iterator[list[str]]: ...

    def first(self, rows: int) -> list[tuple[str | None, ...]]:
        return [tuple(row) for batch in self.texts(rows) for row in batch]

    def csv_lines(self) -> Iterator[list[str]]:
        for batch in self.texts():
            yield [",".join(map(_csv_cell, row)) for row in batch]


class _RelationReader(Reader):
    """DuckDB writes the lines, so Python handles one text for each row, not each cell."""

    def __init__(self, relation: duckdb.DuckDBPyRelation, connection: Any) -> None:
        self.connection, self.rows = connection, f"(\n{relation.sql_query()}\n)"
        self.columns = columns_of(relation)

    def texts(self, most: int | None = None) -> Iterator[Batch]:
        return self._read(_TEXTS + self.rows + ("" if most is None else f" LIMIT {most}"))

    def csv_lines(self) -> Iterator[list[str]]:
        cells = [
            f"COALESCE(#{place}, '')"
            if column.family in _PLAIN
            else f"""CASE WHEN REGEXP_MATCHES(#{place}, '{_NEEDS_QUOTES.pattern}')
                THEN '"' || REPLACE(#{place}, '"', '""') || '"' ELSE COALESCE(#{place}, '') END"""
            for place, column in enumerate(self.columns, 1)
        ]
        return self._lines(f"SELECT CONCAT_WS(',', {', '.join(cells)}) FROM ({_TEXTS}{self.rows})")

    def json_lines(self) -> Iterator[list[str]]:
        return self._lines(_JSON_LINE + self.rows)

    def _lines(self, query: str) -> Iterator[list[str]]:
        return ([line for (line,) in batch] for batch in self._read(query))

    def _read(self, query: str) -> Iterator[list[Any]]:
        # A relation would give its first row only once it had run to its end.
        with plain_errors():
            result = self.connection.execute(query)
            while batch := result.fetchmany(_BATCH):
                yield batch


class _PostgresReader(Reader):
    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self.columns = rows.described

    def texts(self, most: int | None = None) -> Iterator[Batch]:
        names = [f"cell_{place}" for place in range(len(self.columns))]
        cells = ", ".join(f"CAST({name} AS TEXT)" for name in names)
        limit = "ALL" if most is None else most
        return self._read(cells, f"result({', '.join(names)}) LIMIT {limit}")

    def json_lines(self) -> Iterator[list[str]]:
        for batch in self._read("CAST(ROW_TO_JSON(result.*) AS TEXT)", "result"):
            yield [line for (line,) in batch]

    def _read(self, cells: str, ending: str) -> Iterator[list[Any]]:
        from sqlnb.engines.postgres_rows import in_batches

        query = f"SELECT {cells} FROM (\n{self.rows.sql}\n) AS {ending}"
        return in_batches(self.rows.connection, query)


class _SparkReader(Reader):
    """The driver holds one partition at a time."""

    def __init__(self, frame: Any) -> None:
        from sqlnb.engines import spark

        self.frame = frame
        self.columns = spark.columns_of(frame)

    def texts(self, most: int | None = None) -> Iterator[Batch]:
        names = [f"cell_{place}" for place in range(len(self.columns))]
        cells = self.frame.toDF(*names).selectExpr(*(f"CAST({name} AS STRING)" for name in names))
        return self._read(cells, most)

    def json_lines(self) -> Iterator[list[str]]:
        lines = self.frame.selectExpr("TO_JSON(STRUCT(*), MAP('ignoreNullFields', 'false'))")
        for batch in self._read(lines, None):
            yield [line for (line,) in batch]

    def _read(self, frame: Any, most: int | None) -> Iterator[list[Any]]:
        from sqlnb.engines import spark_session

        with spark_session.plain_errors():
            yield from _batches(frame.toLocalIterator() if most is None else frame.take(most))


def reader_for(result: Any, connection: Any) -> Reader:
    if isinstance(result, duckdb.DuckDBPyRelation):
        return _RelationReader(result, connection)
    if is_instance(result, "sqlnb.engines.postgres_rows", "PostgresRows"):
        return _PostgresReader(result)
    return _SparkReader(result)


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, _BATCH)):
        yield batch


def _csv_cell(cell: str | None) -> str:
    if cell is None:
        return ""
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
