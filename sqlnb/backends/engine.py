"""`Engine`, which is all that the rest of sqlnb asks of a database."""

import contextlib
import logging
import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from sqlglot import exp

from sqlnb import log
from sqlnb.backends.addresses import Access, hiding, is_file_path, secrets_in
from sqlnb.backends.concurrency import committing, turn_on
from sqlnb.backends.rows import Batch, Fetched, Reader, Record, fetch_all
from sqlnb.errors import SqlnbError, listing, missing_extra, not_found, quoted, warn
from sqlnb.query import nodes
from sqlnb.query.dialect import Dialect
from sqlnb.query.nodes import Node
from sqlnb.query.source import Source
from sqlnb.query.steps import Names
from sqlnb.spec import Column

if TYPE_CHECKING:
    import numpy.typing

NO_PRIVILEGE = (
    "This user lacks a privilege. sqlnb must read the source, and create tables in the schema "
    "that it writes to: ask for access, or give a --schema of your own."
)
SIGN_IN_AGAIN = "The password or token is wrong, or has expired. Sign in again."
UNREACHABLE = "Check the address, and that the server is running."
# What follows these quotes our SQL, or is a trace of the server's own code.
_NOISE = r"\n+(?:LINE \d+:|JVM stacktrace|== SQL|Stack trace)"


@dataclass(frozen=True)
class Listed:
    """A table or view in the catalog."""

    path: tuple[str, ...]
    is_view: bool

    @property
    def table(self) -> exp.Table:
        return nodes.table(*self.path)


class Attachment(NamedTuple):
    """Something that a table has besides its columns and rows, and that a new one would lack."""

    # Such as "keys" or "grants".
    what: str
    # For "defaults", the column that the database fills by itself.
    column: str = ""


class Engine(ABC):
    """One piece of work on a connection, such as one `train`. It never closes the connection.

    The class itself knows its database's addresses, connections and errors. It is imported just to
    ask whether one is its own, so it must import its client only in the functions that use it.
    """

    dialect: Dialect
    # The database's name in messages.
    title: str
    # A pattern that matches the start of its addresses, and how to write one, for messages.
    address_pattern: str
    address_hint: str
    # The classes of its connections, as "module.Class", or the packages that they are from.
    connections: Sequence[str]
    # The packages of other clients for this database, and the one to use in their place.
    other_clients: Sequence[str] = ()
    client = ""
    # True if `--verify` also takes a bare path for its address.
    takes_paths = False
    # Advice to add to an error, by a pattern that matches its SQLSTATE or class, and its text.
    advice: ClassVar[Mapping[str, str]] = {}
    # True if each statement, and each read of the user's rows, costs seconds or money.
    is_metered = False
    # True if the database works in this process's memory, and reads and writes files and frames.
    is_local = False
    # True if a column that a query makes is only as wide as the texts that the query names.
    sizes_texts = False
    # True if one DROP can name several tables.
    drops_several = False
    # A query of each `Attachment` of a table, given the parts of its path and `columns`.
    attachments_query = """
        SELECT 'defaults' AS what, column_name FROM {columns} AS listed
        WHERE table_schema = {schema} AND table_name = {name} AND column_default <> 'NULL'"""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.keeps_order = self.dialect.keeps_order
        self._catalog: list[Listed] | None = None
        self._by_schema: dict[tuple[str, ...], list[Listed]] = {}
        self._cleanup = contextlib.ExitStack()
        self._scratch: list[exp.Table] = []
        self._scratch_names: Names | None = None
        # The schema that this work may write to, for an engine that has no temporary tables.
        self.workplace: tuple[str, ...] | None = None
        # Another to try first, as more people may read that one than may read the user's rows.
        self.private_place: tuple[str, ...] | None = None
        # What the database calls the latest statement, for `--verbose`.
        self.query_id: str | None = None
        # A table to `lock` before the work reads anything, where the first read fixes what all the
        # others see. Set it before the work begins.
        self.locks_first: exp.Table | None = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(turn_on(self.connection))
            stack.enter_context(self._unit_of_work())
            self._cleanup.push(stack.pop_all())
        return self

    def __exit__(self, *error: Any) -> None:
        self._cleanup.__exit__(*error)

    # Connections

    @classmethod
    def owns(cls, connection: object) -> bool:
        """Return whether the connection is to this kind of database."""
        return any(
            is_instance(connection, name) if "." in name else is_from(connection, name)
            for name in cls.connections
        )

    @staticmethod
    @abstractmethod
    def _connect(address: str, access: Access) -> contextlib.AbstractContextManager[Any]:
        """Open a connection for the length of a `with`."""

    @classmethod
    def is_at(cls, address: str) -> bool:
        """Return whether the address can be that of this kind of database."""
        is_path = cls.takes_paths and is_file_path(address)
        return is_path or bool(re.match(cls.address_pattern, address))

    @classmethod
    @contextlib.contextmanager
    def connected(cls, address: str, access: Access) -> Iterator[Any]:
        """Connect, with clear errors. No error that leaves the block holds a password."""
        with hiding(secrets_in(address)), contextlib.ExitStack() as stack:
            refusal = f"sqlnb can't connect to {cls.title}."
            with client_errors(cls.title, cls.advice, refusal, UNREACHABLE):
                try:
                    connection = stack.enter_context(cls._connect(address, access))
                except ModuleNotFoundError:
                    missing_extra(cls.title, cls.dialect.name)
            yield connection

    @classmethod
    def plain_errors(cls, context: str = "") -> contextlib.AbstractContextManager[None]:
        """Raise the client's errors as SqlnbError, with advice where we have some."""
        return client_errors(cls.title, cls.advice, context, words=cls._words_of)

    @staticmethod
    def _words_of(error: Exception) -> str | None:
        """Return what the database said, or None if the error is known not to be its own."""
        return _first_words(error)

    @staticmethod
    def _cursor(connection: Any, *, streamed: bool = False) -> Any:
        """Return a DB-API cursor. With `streamed`, its result may be too large for memory."""
        return connection.cursor()

    @staticmethod  # noqa: B027
    def _cancel(connection: Any, cursor: Any) -> None:
        """Stop the cursor's statement on the server, if the client would leave it running."""

    @classmethod
    @contextlib.contextmanager
    def _cancelling(cls, connection: Any, *, streamed: bool = False) -> Iterator[Any]:
        """Yield a cursor whose statement is cancelled after Ctrl-C."""
        with contextlib.closing(cls._cursor(connection, streamed=streamed)) as cursor:
            try:
                yield cursor
            except KeyboardInterrupt:
                with contextlib.suppress(Exception):
                    cls._cancel(connection, cursor)
                raise

    @classmethod
    def fetch(cls, connection: Any, statement: str) -> Fetched:
        """Run one statement of an export as it is, outside any piece of work."""
        with cls._cancelling(connection) as cursor:
            cursor.execute(statement)
            return fetch_all(cursor)

    # The work

    @property
    def files(self) -> list[Path]:
        """Return the files that hold the database, which no output may overwrite."""
        return []

    def _unit_of_work(self) -> contextlib.AbstractContextManager[None]:
        """Return what encloses all of this engine's statements."""
        return contextlib.nullcontext()

    @abstractmethod
    def _execute(self, text: str) -> list[Record]:
        """Run one statement, and raise a SqlnbError if it fails."""

    @abstractmethod
    def columns(self, table: Node) -> list[Column]:
        """Return the columns of a table or subquery, found without reading its rows."""

    def catalog(self) -> list[Listed]:
        """Return every table and view or, where those may be thousands, the current schema's."""
        if self._catalog is None:
            self._catalog = self._read_catalog()
        return self._catalog

    @abstractmethod
    def _read_catalog(self) -> list[Listed]:
        """Ask the database for the `catalog`."""

    @abstractmethod
    def _schemas_meant(self, parts: Sequence[str]) -> Sequence[Sequence[str]]:
        """Return the schemas to search, in turn, for a table whose name starts with these parts."""

    @abstractmethod
    def schema_path(self, parts: Sequence[str]) -> tuple[str, ...]:
        """Return the full path of a schema; with no parts, of the current one."""

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep all of a block's changes or none. It joins the user's transaction if one is open."""
        try:
            with self._transaction():
                yield
                committing()
        finally:
            self.forget_catalog()

    def _transaction(self) -> contextlib.AbstractContextManager[None]:
        """Return what undoes a block that fails, if the database can."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def _begun(self) -> Iterator[None]:
        """Enclose a block in BEGIN and COMMIT, or ROLLBACK if it fails."""
        try:
            self.run("BEGIN")
            yield
            committing()
            self.run("COMMIT")
        except BaseException:
            with contextlib.suppress(SqlnbError):
                self.run("ROLLBACK")
            raise

    @abstractmethod
    def lazy(self, query: Node, source: Source) -> Any:
        """Return the query as the database's unevaluated result, which outlives this work."""

    @staticmethod
    @abstractmethod
    def reader(result: Any, connection: Any) -> Reader:
        """Return a reader of a result that `lazy` returned."""

    @abstractmethod
    def query_source(self, query: str) -> Source:
        """Return the rows of the user's own SQL, which must be one SELECT."""

    def object_source(self, rows: object) -> Source:
        """Return the rows of a Python object, such as a frame."""
        raise SqlnbError(
            f"A {type(rows).__name__} can't be read on {self.dialect.name}. Give a table's name."
        )

    def _rendered(self, statement: Node, *, pretty: bool = False) -> str:
        is_shown = log.statements.isEnabledFor(logging.DEBUG)
        return self.dialect.render(statement, pretty=pretty or is_shown)

    def run(self, statement: Node | str) -> list[Record]:
        """Run a statement and fetch its whole result, which must therefore be small.

        A str is run as it is, so any user's text in it must already be quoted.
        """
        with self._logged(statement) as text:
            return self._execute(text)

    @contextlib.contextmanager
    def _logged(self, statement: Node | str) -> Iterator[str]:
        text = statement if isinstance(statement, str) else self._rendered(statement)
        started, self.query_id = time.perf_counter(), None
        try:
            yield text
        finally:
            seconds = time.perf_counter() - started
            shown = f"-- Query id: {self.query_id}\n{text}" if self.query_id else text
            log_statement(shown, seconds)

    @contextlib.contextmanager
    def _calling(self, statement: Node | str) -> Iterator[str]:
        """Log a call to the client that is not made through `run`, and make its errors plain."""
        with self._logged(statement) as text, self.plain_errors():
            yield text

    def arrays(self, query: Node, texts: Sequence[bool]) -> "list[numpy.typing.NDArray[Any]]":
        """Return each column of the result: as texts and None where `texts` says, else as doubles.

        A double that is NULL becomes NaN.
        """
        import numpy

        rows = [tuple(row.values()) for row in self.run(query)]
        return [
            numpy.array([row[at] for row in rows], dtype=object if is_text else float)
            for at, is_text in enumerate(texts)
        ]

    @contextlib.contextmanager
    def passing(self) -> Iterator[None]:
        """Drop, at the block's end, the scratch tables that are made inside it."""
        outer = self._cleanup, self._scratch
        self._cleanup, self._scratch = contextlib.ExitStack(), []
        try:
            with self._cleanup:
                yield
        finally:
            self._cleanup, self._scratch = outer

    def count(self, table: Node) -> int:
        [row] = self.run(nodes.sql("SELECT COUNT(*) AS row_count FROM :t AS t", t=table))
        return int(row["row_count"])

    def scratch(self, name: str, query: Node) -> exp.Table:
        """Store the query's rows in a table that is dropped when this engine's work ends."""
        return self._new_scratch(name, lambda table: self._create_scratch(table, query))

    def scratch_rows(self, name: str, query: Node) -> exp.Table:
        """Store a copy of the user's rows as `scratch` does. A cluster keeps it spread out."""
        return self.scratch(name, query)

    @abstractmethod
    def upload(self, names: Sequence[str], batches: Iterable[Batch]) -> Node:
        """Store rows in a scratch table of text columns. The names must not be a user's text."""

    def typed(self, query: Node, columns: Sequence[Column]) -> Node:
        """Return as a table a query that casts uploaded text to these columns' types."""
        return nodes.subquery(query, "loaded")

    def _new_scratch(self, name: str, create: Callable[[exp.Table], object]) -> exp.Table:
        """Return a table that `create` has made, and have it dropped with the others."""
        table = self._scratch_table(name)
        try:
            create(table)
        except BaseException:
            # A CREATE that fails or is interrupted may still leave its table.
            with contextlib.suppress(SqlnbError):
                self._drop([table])
            raise
        if not self._scratch:
            self._cleanup.callback(self._clear_away, self._scratch)
        self._scratch.insert(0, table)
        return table

    def _scratch_table(self, name: str) -> exp.Table:
        return exp.Table(this=nodes.own(self._scratch_name(name)))

    def _scratch_name(self, name: str) -> str:
        if self._scratch_names is None:
            self._scratch_names = Names(listed.path[-1] for listed in self.catalog())
        return self._scratch_names.new(f"sqlnb_{name}")

    def _create_scratch(self, table: exp.Table, query: Node) -> None:
        self.run(self.dialect.create_table(table, query, temporary=True))

    def _clear_away(self, scratch: list[exp.Table]) -> None:
        """Drop scratch tables, with no error that would hide one of the work itself."""
        for tables in self._for_each_drop(scratch):
            try:
                self._drop(tables)
            except SqlnbError as error:
                # A temporary table goes with its session, or with the transaction that has failed.
                if left := [f"{table.db}.{table.name}" for table in tables if table.db]:
                    warn(f"Drop the scratch tables that may be left: {listing(left)}. {error}")
        scratch.clear()

    def drop_tables(self, tables: Sequence[exp.Table]) -> None:
        """Drop those of these tables that exist."""
        for group in self._for_each_drop(tables):
            self._drop(group)

    def _for_each_drop(self, tables: Sequence[exp.Table]) -> list[Sequence[exp.Table]]:
        return [tables] if self.drops_several and tables else [[table] for table in tables]

    def _drop(self, tables: Sequence[exp.Table], ending: str = "") -> None:
        self.run(f"DROP TABLE IF EXISTS {', '.join(map(self._rendered, tables))}{ending}")

    def repeatable(self, source: Source, names: Sequence[str] | None = None) -> Source:
        """Return the source, or a copy of these columns if a second scan is slow or may differ."""
        if source.repeatable:
            return source
        columns = (
            source.columns if names is None else list(map(source.column, dict.fromkeys(names)))
        )
        query = nodes.select([nodes.column(column.name) for column in columns], source.aliased)
        log.progress.info("Reading %s", source.title)
        return source.copied_to(self.scratch_rows("source", query), columns)

    def for_scoring(self, source: Source, columns: Sequence[Column]) -> Source:
        """Return the source with any further hints that make it quicker to score these columns."""
        return source

    def read_once(self, source: Source, names: Sequence[str]) -> Source:
        """Return what `repeatable` does, or a copy too where each read of the rows is paid for."""
        if self.is_metered and names and not source.is_copy:
            # A user who may not make tables pays for each read.
            with contextlib.suppress(SqlnbError):
                return self.repeatable(replace(source, repeatable=False), names)
        return self.repeatable(source, names or None)

    def find(self, name: str) -> Listed | None:
        """Find a table by `name`, `schema.name` or `catalog.schema.name`. A part may hold dots."""
        for *place, own in ([name], name_parts(name)):
            tables = [each for path in self._schemas_meant(place) for each in self._listing(path)]
            for spelling in (str, str.lower):
                for listed in tables:
                    # A temporary table may be in no schema, and then only its bare name finds it.
                    if spelling(listed.path[-1]) == spelling(own) and (
                        listed.path[1:] or not place
                    ):
                        return listed
        return None

    def table_source(self, name: str) -> Source:
        listed = self.find(name)
        if listed is None:
            known = [self._short_name(each) for each in self.catalog()]
            advice = "" if known else " It has no tables: add one with `sqlnb load`."
            if re.search(r"\.(csv|tsv|parquet|jsonl?|xlsx|gz|txt)$", name, re.IGNORECASE):
                advice += " To read a file, give --file (in Python, a pathlib.Path)."
            else:
                # It raises the cause, if no schema can be meant.
                self.schema_path(name_parts(name)[:-1])
            raise SqlnbError(not_found("table", name, known, "the database") + advice)
        return self._listed_source(listed)

    def _listed_source(self, listed: Listed) -> Source:
        return Source(
            listed.table,
            self.columns(listed.table),
            f"table {quoted(self._short_name(listed))}",
            repeatable=not listed.is_view,
        )

    def _short_name(self, listed: Listed) -> str:
        *schema, name = listed.path
        for start in range(len(schema), 0, -1):
            if _lower(schema) in map(_lower, self._schemas_meant(schema[start:])):
                return ".".join([*schema[start:], name])
        return ".".join(listed.path)

    def _listing(self, schema: Sequence[str]) -> list[Listed]:
        """Return the tables and views of a schema."""
        if not self._by_schema:
            for listed in self.catalog():
                self._by_schema.setdefault(_lower(listed.path[:-1]), []).append(listed)
        return self._by_schema.get(_lower(schema), [])

    def tables_in(self, schema: Sequence[str]) -> dict[str, Listed]:
        """Return the same by their lower-cased names, without any temporary table."""
        return {each.path[-1].lower(): each for each in self._listing(schema) if each.path[1:]}

    def create_schema(self, schema: Sequence[str]) -> None:
        self.run(self.dialect.create_schema(schema))

    def overwrite(self, table: exp.Table, query: Node) -> None:
        """Create or replace a table. If the query fails, the earlier table stays."""
        for statement in self.dialect.replace_table(table, query):
            self.run(statement)

    def set_aside(self, table: exp.Table, under: exp.Table) -> None:
        """Keep, under a new name in its schema, the rows of a table that is to be overwritten."""
        self.overwrite(under, nodes.select([nodes.STAR], table))

    def attachments(self, listed: Listed) -> list[Attachment]:
        """Return what `overwrite` would lose of a table, as far as the engine can list it."""
        texts = (self._rendered(nodes.text(part)) for part in (*listed.path[::-1], ""))
        parts = dict(zip(("name", "schema", "catalog"), texts, strict=False))
        columns = self._rendered(nodes.table(*listed.path[:-2], "information_schema", "columns"))
        query = self.attachments_query.format(**parts, columns=columns)
        return [Attachment(*row.values()) for row in self.run(query)]

    def replace_rows(
        self, table: exp.Table, stale: Node | None, rows: Node, names: Sequence[str]
    ) -> None:
        """Delete the `stale` rows, or all of them, and add a query's rows under these names.

        The table stays, with its attachments. Call this in a `transaction`.
        """
        deletion = exp.Delete(this=table, where=exp.Where(this=stale or nodes.TRUE))
        self._run_together([deletion, self.dialect.insert(table, rows, names)])

    def _run_together(self, statements: Sequence[Node]) -> None:
        """Change rows by all of these statements or by none, if the engine has a way to."""
        for statement in statements:
            self.run(statement)

    def widened(self, text: Node) -> Node:
        """Return text whose column has room for a later model's labels, where `sizes_texts`."""
        return self.dialect.as_text(text)

    def can_append(self, new: Column, to: Column) -> bool:
        """Return whether that column of a table would store the new values as they are."""
        return to.holds(new)

    def lock(self, table: exp.Table) -> None:  # noqa: B027
        """Keep other writers out until this work ends, if the engine would let them in."""

    def forget_catalog(self) -> None:
        """Forget the cached list of tables."""
        self._catalog, self._by_schema = None, {}

    def refresh(self, table: exp.Table) -> None:  # noqa: B027
        """Forget whatever is cached of a table that another process may have changed."""

    def remove_rows(self, table: exp.Table, key: str, values: Sequence[str]) -> None:
        texts = [nodes.text(value) for value in values]
        found = nodes.sql(":key IN (:texts)", key=self.dialect.exact(nodes.ref(key)), texts=texts)
        self.run(exp.Delete(this=table, where=exp.Where(this=found)))


@dataclass(frozen=True)
class Backend:
    """One kind of database. Its module defines this as `BACKEND`."""

    dialect: Dialect
    # None where sqlnb only exports to it.
    engine: type[Engine] | None
    # Another backend, whose engine can also run this one's exports for `--verify`.
    stand_in: str | None = None


def _first_words(error: Exception) -> str:
    return re.split(_NOISE, str(error).strip())[0][:600] or type(error).__name__


@contextlib.contextmanager
def client_errors(
    title: str,
    advice: Mapping[str, str],
    context: str = "",
    otherwise: str = "",
    words: Callable[[Exception], str | None] = _first_words,
) -> Iterator[None]:
    """Raise as SqlnbError any error that has `words`, as clients' errors share no base class.

    `otherwise` is the advice for an error that matches no other.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, SqlnbError) or (said := words(error)) is None:
            raise
        sign = f"{getattr(error, 'sqlstate', None) or type(error).__name__}: {error}"
        found = next((text for key, text in advice.items() if re.search(key, sign)), otherwise)
        # The client's own error is left out of the traceback, as it may repeat an address.
        raise SqlnbError(" ".join(filter(None, [context, found, title, "says:", said]))) from None


def is_instance(value: object, path: str) -> bool:
    """Return `isinstance`, without importing the class's module, which may be slow or missing."""
    module, _, name = path.rpartition(".")
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_from(value: object, package: str) -> bool:
    """Return whether the value's class, or a base of it, is from this package."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def log_statement(text: str, seconds: float | None = None) -> None:
    """Log a statement, with its time in a comment. One that is lazy has no time yet."""
    timing = "runs as its rows are read" if seconds is None else f"{seconds * 1000:.1f} ms"
    log.statements.debug(f"{text.strip()};\n-- {timing}")


def _lower(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(part.lower() for part in parts)


def name_parts(name: str) -> list[str]:
    """Split a name such as `a.b` or `"a.b".c` at the dots that are outside quotes."""
    part = r'"(?:[^"]|"")+"|[^."]+'
    if not re.fullmatch(rf"(?:{part})(?:\.(?:{part})){{0,2}}", name):
        return [name]
    return [p[1:-1].replace('""', '"') if p[0] == '"' else p for p in re.findall(part, name)]
