"""Saving, finding and dropping the models of one schema."""

import contextlib
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlnb.engines import Engine
from sqlnb.engines.base import Record, name_parts
from sqlnb.engines.commits import committing
from sqlnb.errors import SqlnbError, UsageError, listing, not_found, quoted
from sqlnb.kinds import KINDS, tables_for
from sqlnb.kinds.fitted import Tables
from sqlnb.options import DEFAULT_NAME
from sqlnb.query import nodes
from sqlnb.query.nodes import Node
from sqlnb.spec import ModelSpec
from sqlnb.store.record import COLUMNS, Stored, damaged, refuse_newer

# No two rows of `models` have the same value in this column.
_KEY = "table_prefix"


class Store:
    def __init__(self, engine: Engine, schema: str | Sequence[str]) -> None:
        if not schema:
            raise UsageError("--schema needs a name.")
        self.engine = engine
        self.path = engine.schema_path(name_parts(schema) if isinstance(schema, str) else schema)
        engine.workplace = self.path
        self._rows: list[Record] | None = None

    def table(self, name: str) -> exp.Table:
        return nodes.table(*self.path, name)

    def rows(self) -> list[Record]:
        """Each model's current row."""
        return list({row["name"].lower(): row for row in self._every_row()}.values())

    def _every_row(self) -> list[Record]:
        """A model has two rows if a save was killed halfway. The older one then comes first."""
        if self._rows is None:
            self._rows = self._read_rows() if "models" in self.engine.tables_in(self.path) else []
        return self._rows

    def _read_rows(self) -> list[Record]:
        self.engine.refresh(self.table("models"))
        names = {column.name.lower() for column in self.engine.columns(self.table("models"))}
        if not {"name", "format_version"} <= names:
            raise SqlnbError(
                f"The table {self._title('models')} is not sqlnb's. "
                "Keep models elsewhere with --schema."
            )
        rows = self.engine.run(nodes.select([nodes.STAR], self.table("models")))
        rows = [dict.fromkeys(COLUMNS) | row for row in rows if row["name"]]
        return sorted(rows, key=lambda r: (r["name"].lower(), _generation(r), str(r[_KEY])))

    def row(self, name: str) -> Record | None:
        return next((row for row in self.rows() if row["name"].lower() == name.lower()), None)

    def _rows_named(self, name: str) -> list[Record]:
        return [row for row in self._every_row() if row["name"].lower() == name.lower()]

    def choose(self, name: str | None) -> Record:
        """With no name: the only model, or else the one with the default name."""
        names = [row["name"] for row in self.rows()]
        if not names:
            raise SqlnbError(
                f"There is no model{f' {quoted(name)}' if name else ''} in the schema "
                f"{quoted(self.path[-1])}. Make one with `sqlnb train`, or check --db and --schema."
            )
        if name is None and len(names) == 1:
            return self.rows()[0]
        if row := self.row(DEFAULT_NAME if name is None else name):
            return row
        if name is None:
            raise SqlnbError(f"There are several models: {listing(names)}. Choose with --model.")
        raise SqlnbError(not_found("model", name, names))

    def open(self, name: str | None) -> tuple[Stored, Tables]:
        stored = Stored.from_row(self.choose(name))
        existing = self.engine.tables_in(self.path)
        suffixes = tables_for(feature.kind for feature in stored.spec.features)
        names = {suffix: f"{stored.table_prefix}_{suffix}" for suffix in suffixes}
        for table in names.values():
            if table not in existing:
                raise damaged(stored.name, f"its table {self._title(table)} is missing")
            self.engine.refresh(existing[table].table)
        return stored, {suffix: existing[table].table for suffix, table in names.items()}

    def check_name(self, name: str, suffixes: Sequence[str] = ()) -> None:
        """Refuse, before the costly work, a name whose tables can't be made."""
        if not name.strip():
            raise UsageError("--model needs a name.")
        self.engine.dialect.check_table_name(self.path[-1])
        self.engine.dialect.check_table_name(f"{name.lower()}_{max(tables_for(KINDS), key=len)}")
        earlier = self.row(name)
        if earlier:
            refuse_newer(earlier)
        if not self.engine.dialect.rolls_back:
            # Such tables may be left from a killed process, and `save` takes a free prefix.
            return
        ours, existing = self._tables_of(earlier), self.engine.tables_in(self.path)
        for table in (f"{name.lower()}_{suffix}" for suffix in suffixes):
            if table in existing and table not in ours:
                raise SqlnbError(
                    f"The model needs the table {self._title(table)}, which exists and is not "
                    "sqlnb's. Choose another --model or --schema."
                )

    def owns(self, path: Sequence[str]) -> bool:
        ours = ["models", *(name for row in self.rows() for name in self._tables_of(row))]
        return tuple(path[:-1]) == self.path and path[-1].lower() in ours

    def save(self, stored: Stored, built: Tables, *, follows: str | None = None) -> Stored:
        """Make these tables the model's, in place of any model of that name, all at once.

        `follows` is the version that they were worked out from, and must still be current.
        """
        engine, dialect = self.engine, self.engine.dialect
        self.check_name(stored.name, list(built))
        existing, prefix = engine.tables_in(self.path), stored.name.lower()
        is_taken = self.row(prefix) or any(f"{prefix}_{suffix}" in existing for suffix in built)
        if is_taken and not engine.dialect.rolls_back:
            # The earlier tables must stay whole until the row in `models` names the new ones.
            prefix += f"_{secrets.token_hex(3)}"
        table_rows = {suffix: engine.count(table) for suffix, table in built.items()}
        stored = replace(stored, table_prefix=prefix, table_rows=table_rows)
        tables = {f"{prefix}_{suffix}": (suffix, table) for suffix, table in built.items()}
        with engine.transaction():
            if "models" in existing:
                engine.lock(self.table("models"))
            elif not existing:
                engine.create_schema(self.path)
            try:
                for name, (suffix, table) in tables.items():
                    order = dialect.stored_order(_sort_keys(stored.spec, suffix))
                    engine.overwrite(
                        self.table(name), nodes.select([nodes.STAR], table, order=order)
                    )
                earlier = self._switch(stored, follows)
            except BaseException:
                if not engine.dialect.rolls_back:
                    self._abandon(prefix, list(tables))
                raise
            names = [name for row in earlier for name in self._tables_of(row)]
            self._drop_tables([name for name in names if name not in tables])
        return stored

    def drop(self, name: str | None) -> str:
        row = self.choose(name)
        refuse_newer(row)
        rows = self._rows_named(row["name"])
        with self.engine.transaction():
            self.engine.lock(self.table("models"))
            if not self.engine.dialect.rolls_back:
                committing()
            self._remove_rows(rows)
            self._drop_tables([name for each in rows for name in self._tables_of(each)])
        return str(row["name"])

    def _switch(self, stored: Stored, follows: str | None) -> list[Record]:
        """Write the model's row in `models`, and return the rows that it replaces."""
        if follows is not None:
            self._rows = None
            if (self.row(stored.name) or {}).get("model_version") != follows:
                raise SqlnbError(
                    f"Another connection changed the model {quoted(stored.name)} meanwhile, so "
                    "this change was not stored. Run it again."
                )
        earlier, row = self._rows_named(stored.name), stored.to_row()
        values = {
            column: nodes.cast(nodes.text(str(row[column])), type_name)
            for column, type_name in COLUMNS.items()
        }
        if self.engine.dialect.rolls_back:
            self._remove_rows(earlier)
            self._add_row(values)
        else:
            # Adding the row makes the new model current. While both rows are there, the one
            # with the higher generation wins.
            values["generation"] = nodes.integer(max(map(_generation, earlier), default=0) + 1)
            committing()
            self._add_row(values)
            self._remove_rows(earlier)
        return earlier

    def _add_row(self, values: Mapping[str, Node]) -> None:
        engine, models, row = self.engine, self.table("models"), nodes.select(nodes.named(values))
        self._rows = None
        if "models" in engine.tables_in(self.path):
            engine.run(engine.dialect.insert(models, row, list(values)))
        else:
            engine.create_ledger(models, row, _KEY)

    def _remove_rows(self, rows: Sequence[Record]) -> None:
        self._rows = None
        # In a row that was damaged by hand, only the name is sure to be there.
        key = "name" if self.engine.dialect.rolls_back else _KEY
        for row in rows:
            self.engine.remove_rows(self.table("models"), key, row[key])

    def _abandon(self, prefix: str, tables: Sequence[str]) -> None:
        """Drop a failed save's tables, unless it got as far as the switch."""
        self._rows = None
        with contextlib.suppress(SqlnbError):
            self.engine.forget_catalog()
            if all(row[_KEY] != prefix for row in self._every_row()):
                self._drop_tables(tables)

    def _drop_tables(self, names: Sequence[str]) -> None:
        for name in names:
            self.engine.run(self.engine.dialect.drop_table(self.table(name)))

    def _tables_of(self, row: Record | None) -> list[str]:
        """The tables that sqlnb made for a model, as far as even a damaged row tells."""
        if row is None:
            return []
        try:
            kinds = [KINDS[each["kind"]].name for each in json.loads(row["settings"])["features"]]
        except (ValueError, TypeError, KeyError):
            kinds = list(KINDS)
        prefix = row["table_prefix"] or row["name"].lower()
        return [f"{prefix}_{suffix}" for suffix in tables_for(kinds)]

    def _title(self, table: str) -> str:
        return quoted(f"{self.path[-1]}.{table}")


def _generation(row: Record) -> int:
    return int(row.get("generation") or 0)


def _sort_keys(spec: ModelSpec, suffix: str) -> Sequence[str]:
    """The order of a table's rows, for people. A needless key would make the sort far slower."""
    own = [t for each in spec.features for t in KINDS[each.kind].tables if t.name == suffix]
    return [key for key in (own[0].keys if own else ["class"]) if key != "feature" or own[1:]]
