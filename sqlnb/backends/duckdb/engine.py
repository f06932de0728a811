"""DuckDB's engine, reading its relations, and opening its files."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import duckdb
from sqlglot import exp

from sqlnb import log
from sqlnb.backends.addresses import MEMORY, Access
from sqlnb.backends.duckdb.dialect import DuckDB
from sqlnb.backends.duckdb.indexed import Wrapper
from sqlnb.backends.engine import Engine, Listed, is_from, log_statement, name_parts
from sqlnb.backends.rows import BATCH_ROWS, NEEDS_QUOTES, Batch, Fetched, Reader, Record, fetch_all
from sqlnb.errors import SqlnbError, UsageError, nearest, not_found, quoted
from sqlnb.keywords import checked_whole
from sqlnb.query import nodes
from sqlnb.query.nodes import Node
from sqlnb.query.source import Source
from sqlnb.spec import NUMERIC, TEMPORAL, Column, Family

if TYPE_CHECKING:
    import numpy.typing

_FAMILIES: dict[Family, str] = {
    "text": r"VARCHAR|ENUM|JSON",
    "integer": r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)",
    "decimal": r"DECIMAL\(.*\)",
    "float": r"FLOAT|DOUBLE",
    "boolean": r"BOOLEAN",
    "date": r"DATE",
    "timestamp": r"TIMESTAMP[A-Z_ ]*",
    "list": r"(?s:.*)\[\d*\]",
}


# DuckDB gives each group of this many rows to one thread, so a small table leaves threads idle.
# We cut such a table into parts, but a part of under _LEAST_PART rows is not worth its own scan.
_ROW_GROUP, _LEAST_PART = 122_880, 4_000
_SECONDS_TO_WAIT_FOR_LOCK = 3.0
# Before version 2, `relation.query` leaves a view that the next call replaces, and a frame has no
# SQL text. So there a query reaches a relation through the variable of `_given`.
_RELATIONS_HAVE_SQL = not duckdb.__version__.startswith("1.")

_ASCII = re.compile(r"(?i)has[ _]unicode'?: false")
_SETTINGS = """
SELECT current_database() AS db, current_schema() AS schema,
  current_setting('search_path') AS path, current_setting('threads') AS threads"""
_CATALOG = """
SELECT database_name, schema_name, table_name AS name, FALSE AS is_view, estimated_size, index_count
FROM duckdb_tables()
UNION ALL
SELECT database_name, schema_name, view_name, TRUE, NULL, NULL FROM duckdb_views()
WHERE NOT internal"""
_ATTACHMENTS = """
SELECT what, name FROM (
  SELECT 'defaults' AS what, column_name AS name, database_name, schema_name, table_name
  FROM duckdb_columns() WHERE column_default IS NOT NULL
  UNION ALL
  SELECT 'constraints', '', database_name, schema_name, table_name FROM duckdb_constraints()
  UNION ALL
  SELECT 'indexes', '', database_name, schema_name, table_name FROM duckdb_indexes()
  UNION ALL
  SELECT 'comments', '', database_name, schema_name, table_name FROM duckdb_tables()
  WHERE comment IS NOT NULL
) WHERE schema_name = {schema} AND table_name = {name} AND database_name = {catalog}"""


class DuckDBEngine(Engine):
    dialect = DuckDB()
    title = "DuckDB"
    address_pattern = f"{MEMORY}$"
    address_hint = f"a DuckDB file or {MEMORY}"
    connections = ("duckdb.DuckDBPyConnection",)
    attachments_query = _ATTACHMENTS
    takes_paths = True
    advice: ClassVar = {
        "No space left|File too large|Disk quota": (
            "The disk is full. Free some space, and try again."
        ),
        "Corrupt database|checksum|Serialization Error": "The database is damaged. Restore a copy.",
        "connection is busy": (
            "Another thread is using the connection. Give each its own con.cursor()."
        ),
        "Out of Memory": "Memory ran out. Give a higher --memory-limit, or fewer --threads.",
    }
    is_local = True

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._tables: dict[tuple[str, ...], Record] = {}

    @staticmethod
    def _connect(address: str, access: Access) -> contextlib.AbstractContextManager[Any]:
        return open_file(address, access, Resources())

    @classmethod
    def fetch(cls, connection: Any, statement: str) -> Fetched:
        # DuckDB's cursor is a second connection, which would not see this one's temporary tables.
        return fetch_all(connection.execute(statement))

    @staticmethod
    def _words_of(error: Exception) -> str | None:
        if isinstance(error, duckdb.InterruptException) or (
            isinstance(error, RuntimeError) and "interrupted" in str(error).lower()
        ):
            raise KeyboardInterrupt from None
        is_own = isinstance(error, duckdb.Error)
        return re.split(r"\n+LINE \d+:", str(error))[0].strip() if is_own else None

    def _execute(self, text: str) -> list[Record]:
        with self.plain_errors():
            if text.startswith(("COMMIT", "ROLLBACK", "DROP TABLE")):
                _when_free(_when_free(lambda: self.connection.execute(text)).fetchall)
                return []
            result = self.connection.execute(text)
            names = [column[0] for column in result.description or ()]
            # Fetch every row, because a result left open would break the user's next relation.
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def arrays(self, query: Node, texts: Sequence[bool]) -> "list[numpy.typing.NDArray[Any]]":
        import numpy

        with self._calling(query) as text:
            columns = self.connection.execute(text).fetchnumpy().values()
        arrays = []
        for column, is_text in zip(columns, texts, strict=True):
            arrays.append(numpy.array(column, dtype=object if is_text else float))
            arrays[-1][numpy.ma.getmaskarray(column)] = None
        return arrays

    def columns(self, table: Node) -> list[Column]:
        return _columns_of(self.relation(nodes.select([nodes.STAR], table)))

    def relation(self, query: Node) -> duckdb.DuckDBPyRelation:
        """Bind the query without running it. Unlike in `run`, an error aborts no transaction."""
        with self.plain_errors():
            relation: duckdb.DuckDBPyRelation = self.connection.sql(self.dialect.render(query))
            return relation

    def _read_catalog(self) -> list[Listed]:
        rows = self.run(_CATALOG)
        self._tables = {(r["database_name"], r["schema_name"], r["name"]): r for r in rows}
        return [Listed(path, row["is_view"]) for path, row in self._tables.items()]

    def _listed_source(self, listed: Listed) -> Source:
        source, database = super()._listed_source(listed), self._databases[listed.path[0]]
        if listed.is_view or database["type"] != "duckdb":
            return source
        rows = self._tables[listed.path]["estimated_size"] or 0
        # DuckDB stores text as dictionaries only in a file, and not in memory.
        source = replace(source, rows=rows, has_dictionaries=database["path"] is not None)
        if source.find("rowid"):
            return source
        threads = int(self._settings["threads"])
        parts = min(threads, rows // _LEAST_PART) if rows < threads * _ROW_GROUP else 1
        cuts = [rows * part // parts for part in range(1, parts)]
        return replace(source, position="rowid", splits=cuts)

    def for_scoring(self, source: Source, columns: Sequence[Column]) -> Source:
        found = filter(None, (source.fitting(each.name) for each in columns))
        texts = list(dict.fromkeys(each.name for each in found if each.type == "VARCHAR"))
        if not (texts and source.position and source.is_stored_by_dictionary):
            return source
        # STATS gives what the planner knows, which holds for every row. A list has it for all.
        known = nodes.call("STATS", nodes.array(map(nodes.column, texts)))
        rows = self.run(nodes.select({"known": self.dialect.as_text(known)}, source.table, limit=1))
        return replace(source, is_ascii=any(_ASCII.search(row["known"]) for row in rows))

    @functools.cached_property
    def _settings(self) -> Record:
        return self.run(_SETTINGS)[0]

    @functools.cached_property
    def _databases(self) -> dict[str, Record]:
        rows = self.run("SELECT database_name, type, path FROM duckdb_databases()")
        return {row["database_name"]: row for row in rows}

    @property
    def files(self) -> list[Path]:
        """Return the file of every attached database, and its write-ahead log."""
        paths = filter(None, (database["path"] for database in self._databases.values()))
        return [Path(path + ending) for path in paths for ending in ("", ".wal")]

    def _schemas_meant(self, parts: Sequence[str]) -> Sequence[Sequence[str]]:
        database, schema = self._settings["db"], self._settings["schema"]
        extra = [name_parts(each) for each in self._settings["path"].split(",") if each]
        path = [(database, *each)[-2:] for each in ([schema], *extra, ["main"])]
        searched = [("temp", "main"), *path]
        if len(parts) == 1:
            # One part names a schema or a database.
            return [*((each[0], *parts) for each in searched), (*parts, "main")]
        return [parts] if parts else searched

    def schema_path(self, parts: Sequence[str]) -> tuple[str, ...]:
        # The path always names the catalog: in a file named nb.duckdb, `nb.models` is ambiguous.
        current = self._settings["db"], self._settings["schema"]
        if len(parts) < 2:
            return (current[0], *parts) if parts else current
        for name in self._databases:
            if name.lower() == parts[-2].lower():
                return name, parts[-1]
        raise SqlnbError(not_found("attached database", parts[-2], self._databases))

    def _transaction(self) -> contextlib.AbstractContextManager[None]:
        # Two statements get the same transaction id only if the user has a transaction open.
        if self.run("SELECT txid_current() AS id") == self.run("SELECT txid_current() AS id"):
            return contextlib.nullcontext()
        return self._begun()

    def set_aside(self, table: exp.Table, under: exp.Table) -> None:
        path = tuple(part.name for part in table.parts)
        # Views go by a table's name, and stay with it. A table with an index can't be renamed.
        is_own = self._databases[path[0]]["type"] == "duckdb"
        if is_own and self._tables[path]["index_count"] == 0:
            self.run(f"ALTER TABLE {self._rendered(table)} RENAME TO {self._rendered(under.this)}")
        else:
            super().set_aside(table, under)

    def lazy(self, query: Node, source: Source) -> duckdb.DuckDBPyRelation:
        log_statement(text := self._rendered(query))
        with self.plain_errors():
            if not isinstance(source.handle, tuple):
                return self.connection.sql(text)  # type: ignore[no-any-return]
            name, relation = source.handle
            if _RELATIONS_HAVE_SQL:
                return relation.query(name, text)  # type: ignore[no-any-return]
            text = f"WITH {name} AS NOT MATERIALIZED (FROM sqlnb_relation) FROM (\n{text}\n)"
            return _given(relation, self.connection.sql, text)  # type: ignore[no-any-return]

    @staticmethod
    def reader(result: Any, connection: Any) -> Reader:
        return _RelationReader(result, connection)

    def query_source(self, query: str) -> Source:
        with self.plain_errors("The query can't be run."):
            statements = self.connection.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UsageError("--query takes one SELECT statement, and nothing else.")
            return self.relation_source(self.connection.sql(_without_ending(query)), "the query")

    def object_source(self, rows: object) -> Source:
        rows = rows.relation if isinstance(rows, Wrapper) else rows
        if isinstance(rows, duckdb.DuckDBPyRelation):
            return self.relation_source(rows, "the relation")
        with self.plain_errors("The frame can't be read."):
            if is_from(rows, "pandas") and hasattr(rows, "columns"):
                relation = self.connection.from_df(rows)
            elif is_from(rows, "polars") and hasattr(rows, "lazy"):
                rows = rows.lazy().collect().to_arrow()
                relation = self.connection.from_arrow(rows)
            elif is_from(rows, "pyarrow"):
                # An Arrow stream can be read only once, so it is read into a table.
                rows = rows.read_all() if hasattr(rows, "read_all") else rows
                relation = self.connection.from_arrow(rows)
            else:
                raise UsageError(
                    "A source is a table's name, a pathlib.Path, a DuckDB relation, or a pandas, "
                    f"Polars or Arrow table, not a {type(rows).__name__}."
                )
        source = self.relation_source(relation, "the frame")
        if isinstance(rows, Sized):
            return replace(source, repeatable=True, rows=len(rows))
        return self.counted(source)

    def upload(self, names: Sequence[str], batches: Iterable[Batch]) -> Node:
        import pandas

        rows = [row for batch in batches for row in batch]
        return self.object_source(pandas.DataFrame(rows, columns=[*names], dtype="string")).table

    def counted(self, source: Source) -> Source:
        """Mark a source as cheap to scan again, and count its rows, which guide the plan."""
        return replace(source, repeatable=True, rows=self.count(source.table))

    def relation_source(self, relation: duckdb.DuckDBPyRelation, title: str) -> Source:
        """Register the relation under a name until this engine's work ends.

        A lazy result outlives that name, so the source also holds the relation, for `lazy` to bind.
        """
        name = self._scratch_name("input")
        with self.plain_errors(f"{title.capitalize()} can't be read."):
            self.connection.register(name, relation)
        self._cleanup.callback(self._unregister, name)
        table = exp.Table(this=nodes.own(name))
        return Source(table, self.columns(table), title, repeatable=False, handle=(name, relation))

    def _unregister(self, name: str) -> None:
        with contextlib.suppress(duckdb.Error):
            self.connection.unregister(name)


class _RelationReader(Reader):
    """DuckDB writes each line, so that Python handles one text for each row and not each cell."""

    # Each of these is followed by `self.query`.
    _TEXTS = "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM "
    _JSON_LINE = "SELECT CAST(TO_JSON(STRUCT_PACK(*COLUMNS(*))) AS VARCHAR) FROM "
    _NEVER_QUOTED = (*NUMERIC, "boolean", *TEMPORAL)

    def __init__(self, relation: duckdb.DuckDBPyRelation, connection: Any) -> None:
        self.connection, self.relation = connection, relation
        self.query = f"(\n{relation.sql_query()}\n)" if _RELATIONS_HAVE_SQL else "sqlnb_relation"
        self.columns = _columns_of(relation)

    def texts(self, most: int | None = None) -> Iterator[Batch]:
        return self._read(self._TEXTS + self.query + ("" if most is None else f" LIMIT {most}"))

    def csv_lines(self) -> Iterator[list[str]]:
        cells = [
            f"COALESCE(#{place}, '')"
            if column.family in self._NEVER_QUOTED
            else f"""CASE WHEN REGEXP_MATCHES(#{place}, '{NEEDS_QUOTES.pattern}')
                THEN '"' || REPLACE(#{place}, '"', '""') || '"' ELSE COALESCE(#{place}, '') END"""
            for place, column in enumerate(self.columns, 1)
        ]
        texts = self._TEXTS + self.query
        return self._lines(f"SELECT CONCAT_WS(',', {', '.join(cells)}) FROM ({texts})")

    def json_lines(self) -> Iterator[list[str]]:
        return self._lines(self._JSON_LINE + self.query)

    def _lines(self, query: str) -> Iterator[list[str]]:
        return ([line for (line,) in batch] for batch in self._read(query))

    def _read(self, query: str) -> Iterator[list[Any]]:
        # `execute` streams its rows. A relation would run to its end before it gave the first.
        with DuckDBEngine.plain_errors():
            result = _given(self.relation, self.connection.execute, query)
            while batch := result.fetchmany(BATCH_ROWS):
                yield batch


def _given(sqlnb_relation: duckdb.DuckDBPyRelation, run: Callable[[str], Any], text: str) -> Any:
    """Run SQL that may read `sqlnb_relation`, which DuckDB finds among its caller's variables."""
    return run(text)


def _columns_of(relation: duckdb.DuckDBPyRelation) -> list[Column]:
    columns = []
    for name, duckdb_type in zip(relation.columns, relation.types, strict=True):
        is_enum = duckdb_type.id == "enum"
        spelled = "ENUM" if is_enum else str(duckdb_type)
        family = next((f for f, types in _FAMILIES.items() if re.fullmatch(types, spelled)), None)
        members: Any = duckdb_type.children[0][1] if is_enum else ()
        if family == "list" or ("(" in spelled and family is None):
            # A nested type's name may hold users' text, such as a struct's field names, and
            # types are written into SQL. So it is replaced by a fixed word.
            is_plain = re.fullmatch(
                r"(VARCHAR|ENUM\(.*\)|U?[A-Z]*INT(EGER)?)\[\d*\]", spelled, re.DOTALL
            )
            spelled = "LIST" if is_plain else "NESTED"
        has_keys = duckdb_type.id in ("struct", "map")
        columns.append(Column(name, family or "other", spelled, tuple(members), has_keys))
    return columns


def _when_free(step: Callable[[], Any]) -> Any:
    """Run a step such as ROLLBACK, trying again for as long as another thread is fetching."""
    while True:
        try:
            return step()
        except duckdb.Error as error:
            if "connection is busy" not in str(error):
                raise
        time.sleep(0.005)


def _without_ending(query: str) -> str:
    """Return the query without the semicolons and comments at its end, to serve as a subquery."""
    text = query.encode()
    for start, kind in reversed(duckdb.tokenize(query)):
        if kind != duckdb.token_type.comment and not text.startswith(b";", start):
            break
        text = text[:start]
    return text.decode()


@dataclass(frozen=True)
class Resources:
    """Limits on what DuckDB may use. None leaves DuckDB's own default."""

    memory_limit: str | None = None
    threads: int | None = None


@contextlib.contextmanager
def open_file(database: str, access: Access, resources: Resources) -> Iterator[Any]:
    """Connect to a DuckDB file. If the work fails and leaves a new file empty, it is removed."""
    path = Path(database)
    is_new = database != MEMORY and not path.exists()
    if is_new and access != "create":
        raise SqlnbError(_missing_message(path))
    connection = _open(database, access)
    try:
        _configure(connection, resources)
        yield connection
    except BaseException:
        is_unused = is_new and _is_empty(connection)
        connection.close()
        if is_unused:
            path.unlink(missing_ok=True)
        raise
    with DuckDBEngine.plain_errors():
        connection.close()


def connect_to_file(database: str) -> duckdb.DuckDBPyConnection:
    """Return a connection that a later `duckdb.connect` to the same file can stand beside."""
    if database != MEMORY and not Path(database).exists():
        # Connections to one file must have the same settings, and a new file is made with its own.
        _open(database, "create").close()
    return _open(database, "write")


@contextlib.contextmanager
def scratch_database() -> Iterator[DuckDBEngine]:
    """Yield an empty database in memory, to read a file or frame for another engine."""
    with duckdb.connect() as connection, DuckDBEngine(connection) as engine:
        yield engine


def local_engine(engine: Engine) -> contextlib.AbstractContextManager[DuckDBEngine]:
    """Return an engine that reads and writes files and frames: this one, or a scratch database."""
    return (
        contextlib.nullcontext(engine) if isinstance(engine, DuckDBEngine) else scratch_database()
    )


def progress_of(connection: object) -> float | None:
    """Return the percentage done of the running statement, if it is known.

    Any thread may call this.
    """
    if isinstance(connection, duckdb.DuckDBPyConnection):
        with contextlib.suppress(duckdb.Error):
            return done if (done := connection.query_progress()) > 0 else None
    return None


def _open(database: str, access: Access) -> duckdb.DuckDBPyConnection:
    if database == MEMORY:
        return duckdb.connect()
    path, deadline = Path(database), time.monotonic() + _SECONDS_TO_WAIT_FOR_LOCK
    _refuse_other_files(path)
    # A new file gets the older storage format, so that DuckDB 1.5 can open it too.
    config: dict[str, Any] = {} if path.exists() else {"storage_compatibility_version": "v1.5.0"}
    while True:
        try:
            # The path is absolute so that DuckDB can't take a name such as md:x for a service.
            return duckdb.connect(str(path.absolute()), read_only=access == "read", config=config)
        except duckdb.Error as error:
            if not re.search(r"(?i)\block\b", str(error).split(str(path.absolute()))[0]):
                raise SqlnbError(_unopened_message(path, str(error))) from error
            if time.monotonic() > deadline:
                raise SqlnbError(_locked_message(path, str(error))) from error
        log.progress.info("Waiting for another process to release %s", database)
        time.sleep(0.1)


def _configure(connection: duckdb.DuckDBPyConnection, resources: Resources) -> None:
    settings = ["enable_progress_bar = true", "enable_progress_bar_print = false"]
    if (size := resources.memory_limit) is not None:
        if not re.fullmatch(r"\d+(\.\d+)? ?[KMGT]i?B", size, re.IGNORECASE | re.ASCII):
            raise UsageError(f"--memory-limit takes a size such as 1GB or 500MB, not {size!r}.")
        settings.append(f"memory_limit = '{size}'")
    if resources.threads is not None:
        settings.append(f"threads = {checked_whole('threads', resources.threads, 1, 4096)}")
    with DuckDBEngine.plain_errors():
        for setting in settings:
            connection.execute(f"SET {setting}")


def _is_empty(connection: duckdb.DuckDBPyConnection) -> bool:
    with contextlib.suppress(SqlnbError):
        return not DuckDBEngine(connection).catalog()
    return False


def _refuse_other_files(path: Path) -> None:
    """Refuse a data file. DuckDB would open it in memory, and what we store would be lost."""
    if re.search(r"\.(csv|tsv|parquet|jsonl?|ndjson|xlsx?)(\.gz)?$", path.name, re.IGNORECASE):
        raise UsageError(f"--db takes a DuckDB file. To read {quoted(str(path))}, give --file.")


def _missing_message(path: Path) -> str:
    others = [each.name for each in path.parent.glob("*") if each.suffix in (".duckdb", ".db")]
    guess = nearest(path.name, others, cutoff=0)
    return (
        f"There is no database {quoted(str(path))}."
        + (f" Did you mean {quoted(str(path.parent / guess))}?" if guess else "")
        + " Name one with --db, or make this one with `sqlnb load` or `sqlnb train --file`."
    )


def _locked_message(path: Path, message: str) -> str:
    holder = re.search(r"PID (\d+)", message)
    return (
        f"Another process{f' (PID {holder[1]})' if holder else ''} holds the database "
        f"{quoted(str(path))}. DuckDB allows one writer or many readers: close that process, or "
        "try again when it has finished."
    )


def _unopened_message(path: Path, message: str) -> str:
    name = quoted(str(path))
    if re.search("Permission denied|Read-only file system", message):
        return (
            f"The database {name} is read-only, or not yours to open. Change its permissions, or "
            "work on a copy with --db."
        )
    if path.is_dir() or not path.parent.is_dir():
        return f"--db takes a file in a folder that exists, and {name} is not one."
    return (
        f"The file {name} is damaged, or is not a DuckDB database. Check --db, or restore the "
        f"file from a copy. DuckDB says: {message.splitlines()[0]}"
    )
