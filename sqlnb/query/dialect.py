"""Standard SQL. Each engine's dialect overrides what it spells differently."""

import functools
import re
import secrets
import string
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from sqlglot import Dialect as Translator
from sqlglot import exp

from sqlnb.errors import SqlnbError, quoted
from sqlnb.query import nodes
from sqlnb.query.layout import laid_out
from sqlnb.query.nodes import Node, call, sql
from sqlnb.query.tokenizer import Tokenizer

# What each row of a table becomes: several rows, each a value by its column's name.
Unpivoted = Sequence[Mapping[str, Node]]
_TEXTS = (exp.Literal, exp.Identifier)
# DuckDB searches a list from its start. Past this length, a cast to an ENUM (a hash) is faster.
SHORT_LIST = 24
# East Asian keyboards also type these in full-width forms.
NARROW = string.digits + string.ascii_letters + ".-/+%$<>=_()"
WIDE = "".join(chr(ord(each) + 0xFEE0) for each in NARROW)
NARROWED = str.maketrans(WIDE, NARROW)


def _is_aliased_as_itself(table: exp.Table) -> bool:
    return (
        bool(table.alias)
        and table.alias == table.name
        and not table.db
        and not table.this.args.get("quoted")
    )


def without_midnight(text: Node) -> Node:
    """Return a timestamp's text without a time of midnight. Its fraction must not end in 0."""
    return sql("REPLACE(REPLACE(:t || '|', ' 00:00:00|', ''), '|', '')", t=text)


def truth_of(text: Node) -> Node:
    """Return text as 1, 0 or NULL, for an engine that has no booleans."""
    return sql(
        """CASE WHEN LOWER(:x) IN ('true', 't', 'yes', 'y', '1') THEN 1
                WHEN LOWER(:x) IN ('false', 'f', 'no', 'n', '0') THEN 0 END""",
        x=text,
    )


def scrambled(position: Node, seed: int = 0) -> Node:
    """Return a row's number as a random one from 0 to 1. It needs 64-bit integers and `&`.

    Without the square, neighbouring rows would never get close numbers.
    """
    start = nodes.integer(seed * 40_503_737 % 2**31)
    return sql(
        "CAST(((:n * :n & 4294967295) * 1327217885 & 4294967295) AS DOUBLE) / 4294967296",
        n=sql("((:position + :start) & 2147483647)", position=position, start=start),
    )


def is_far_from_one(node: Node) -> bool:
    """Return whether it is a number too large or small for an engine that reads it as a decimal."""
    is_number = isinstance(node, exp.Literal) and not node.is_string
    return is_number and abs(int(node.name.partition("e")[2] or 0)) > 15


class Dialect:
    """How one database spells SQL, and what its SQL can do."""

    name: str

    # None where the engine can't split text into words.
    tokenizer: Tokenizer | None = None

    # A CTE marked MATERIALIZED is computed once, so row numbers in it can join back to it.
    materializes = False
    # `unpacked` works, so helper columns can travel beside columns that we can't name.
    drops_columns = False
    # Rows have an order, which an exported query is to keep.
    keeps_order = False
    # Scoring may use DuckDB's quick forms: lists of constants, bundles and joins by place.
    has_quick_forms = False
    # VAR_POP is accurate for large values with a small spread.
    stable_variance = False
    most_joins = 40
    most_scans = 40
    # The wide plan writes an expression for each term and class. Past this, planning is too slow.
    most_expressions = 1_200
    # The most columns in one step of a query.
    most_columns = 100_000
    most_arguments = 100_000
    # The most columns by whose values a row can be known, where it has no key.
    most_compared = 100_000
    # These two are in bytes. A statement's limit leaves some room to spare.
    longest_statement = 15_000_000
    longest_name = 100_000
    # After a decimal number, this makes it a double. It is empty where none is needed.
    double_suffix = "e0"
    # Characters that a string literal can't hold, or that clients would change in one.
    unwritable = ""
    has_schemas = True
    # VALUES can be the whole of a CTE.
    values_are_a_query = False
    # `digest` works without any function of our own.
    has_digest = True
    # `normalized` works, so accents and full-width letters can be brought into one form.
    normalizes = False
    # A double as text may lose its last digits.
    rounds_doubles = False
    # CREATE and DROP roll back with the transaction.
    rolls_back = False
    # `ensure_schema` needs the right to create schemas, even if the schema is there.
    always_creates_schemas = False
    # If a script can't safely make its own schema, the sentence that tells the user why.
    why_schema_must_exist = ""
    # CREATE OR REPLACE TABLE works.
    replaces_tables = False
    # `timestamp_text` finds out for itself whether a timestamp has a zone, and gives UTC if so.
    knows_zones = False
    # It has a type for timestamps with a zone, which `in_utc` converts.
    has_zones = True
    # `zoned_time` works, so text that ends in an offset can be read as a time.
    reads_offsets = False
    # `range_place` works. Without it, a range is found by a join on its two ends.
    finds_ranges = False
    # A joined row of constants costs little more than the constants themselves.
    folds_joined_constants = True
    # The wide plan's steps are joined beside the source's row with `lateral`, and are not CTEs.
    has_lateral_steps = False
    # For dbt: a seed's type for text of any length, and the incremental strategy that replaces
    # rows by their key. None is the adapter's own.
    dbt_text_type = "varchar"
    dbt_upsert: str | None = "merge"
    # Where `adapt` changes only the looks: the nodes within which sqlglot changes nothing. In a
    # statement that nobody reads they are not copied, which halves the time to render it.
    uncopied: tuple[type, ...] = ()
    # For `declared_type`. A type that is not listed keeps its name.
    declared_types: ClassVar[Mapping[str, str] | None] = None

    def render(self, statement: Node, *, pretty: bool = False) -> str:
        if self.uncopied and not pretty:
            # No part is adapted, as an expression must be spelled as it is in its GROUP BY.
            text = self._without_comments(nodes.rewrite(statement, lambda x: x, self.uncopied))
            if not any(character in text for character in self.unwritable):
                return text
        tree, translator = nodes.rewrite(statement, self.adapt), self.sqlglot
        if not pretty or any("\n" in each.name for each in tree.find_all(*_TEXTS)):
            return self._without_comments(tree, pretty)
        # Each comment is stood in for by a word that no user's text can hold.
        comments, mark = {}, secrets.token_hex(4)
        for place, node in enumerate(each for each in tree.walk() if each.comments):
            comments[f"{mark}_{place}"] = " ".join(text.strip() for text in node.comments or ())
            node.comments = [f"{mark}_{place}"]
        text = translator.generate(tree, copy=False, pretty=True, max_text_width=sys.maxsize)
        return laid_out(text, translator.tokenize, comments)

    def _without_comments(self, tree: Node, pretty: bool = False) -> str:
        # After an apostrophe between /* and */, DuckDB would turn the no-break spaces of later
        # strings into plain ones.
        return self.sqlglot.generate(
            tree, copy=False, pretty=pretty, max_text_width=80, comments=False
        )

    @functools.cached_property
    def sqlglot(self) -> Translator:
        return Translator.get_or_raise(self.name)

    def verified_as(self) -> "Dialect":
        """Return the dialect in which `--verify` runs this one's exports."""
        return self

    def adapt(self, node: Node) -> Node:
        """Change a node into this engine's spelling, just before it is rendered."""
        if isinstance(node, exp.Ordered):
            # We never sort NULLs, so ask for wherever this engine puts them anyway.
            ordering = self.sqlglot.NULL_ORDERING
            first = ordering == ("nulls_are_large" if node.args.get("desc") else "nulls_are_small")
            node.set("nulls_first", first)
        elif isinstance(node, exp.CTE):
            node.set("materialized", node.args.get("materialized") if self.materializes else None)
            self._name_columns_first(node)
        elif isinstance(node, exp.Table) and _is_aliased_as_itself(node):
            node.set("alias", None)
        elif isinstance(node, exp.Literal) and node.is_string:
            return self.string(node.name)
        elif isinstance(node, exp.Not) and isinstance(node.this, exp.Is):
            # `x IS NOT NULL`, as people write it.
            return nodes.changed(node.this, expression=exp.Not(this=node.this.expression))
        return node

    def _name_columns_first(self, step: exp.CTE) -> None:
        """Move the column names of a table of constants above it, where they are easier to read."""
        source = step.this.args.get("from_")
        values = source and source.this
        if isinstance(values, exp.Values) and values.alias_column_names and step.this.is_star:
            step.args["alias"].set("columns", values.args["alias"].columns)
            values.set("alias", None)
            if self.values_are_a_query:
                step.set("this", values)

    # Values

    def string(self, text: str) -> Node:
        if not any(character in text for character in self.unwritable):
            return nodes.text(text)
        parts = [
            self.character(ord(piece)) if place % 2 else nodes.text(piece)
            for place, piece in enumerate(re.split(f"([{self.unwritable}])", text))
        ]
        return exp.Paren(this=nodes.joined(parts))

    def character(self, code: int) -> Node:
        return call("CHR", nodes.integer(code))

    def double(self, value: float) -> Node:
        return nodes.double(value)

    def table_number(self, value: float, decimals: int = 15, *, is_first: bool) -> Node:
        """Return one of a column of terms. The first gives its type to the others."""
        digits = f"{value + 0.0:.{decimals}f}"
        return nodes.number(digits + self.double_suffix if is_first else digits)

    def as_double(self, value: Node) -> Node:
        return nodes.cast(value, "DOUBLE")

    def as_text(self, value: Node) -> Node:
        return nodes.cast(value, "VARCHAR")

    def truth(self, cell: Node) -> Node:
        """Return a cell of a column of booleans as a condition."""
        return cell

    def as_count(self, value: Node, weighted: bool) -> Node:
        """Return a count. Weights are decimals, which leave no dust when subtracted again."""
        return nodes.cast(value, "DECIMAL(38, 12)" if weighted else "BIGINT")

    def exact(self, text: Node) -> Node:
        """Return text that compares and sorts by code point, whatever its collation."""
        return text

    def exact_text(self, text: str | None) -> Node:
        """Return a constant with a type and a collation, for a column stacked on other keys."""
        return self.exact(self.as_text(nodes.NULL if text is None else nodes.text(text)))

    def key_text(self, text: str) -> Node:
        """Return a constant to compare with `exact` text."""
        return nodes.text(text)

    def key_cell(self, constant: Node) -> Node:
        """Return a constant as a cell of a table that is joined to `exact` text, or to a number."""
        return constant

    def readable(self, exact_text: Node) -> Node:
        """Undo `exact`, for output."""
        return exact_text

    def folded(self, text: Node, is_brief: bool = False) -> Node:
        """Return text without its case and outer spaces, and if possible its Unicode form.

        A brief form is quicker to read and to run, and may leave full-width letters as they are.
        """
        spaced = call("REPLACE", text, self.no_break_space(), nodes.text(" "))
        return call("LOWER", call("TRIM", spaced))

    def no_break_space(self) -> Node:
        return self.character(0xA0)

    def normalized(self, text: Node, form: str) -> Node:
        return call("NORMALIZE", text, exp.Var(this=form))

    def narrowed(self, text: Node) -> Node:
        """Return text with NARROW characters in place of WIDE ones."""
        return call("TRANSLATE", text, nodes.text(WIDE), nodes.text(NARROW))

    def composed(self, text: Node) -> Node:
        """Return a document with each accent joined to its letter, and `narrowed`, if possible."""
        return self.narrowed(self.normalized(text, "NFC")) if self.normalizes else text

    def zoned_time(self, text: Node) -> Node:
        """Return text that ends in an offset as a timestamp in UTC. Here none can be read."""
        return nodes.cast(nodes.NULL, "TIMESTAMP")

    def double_text(self, double: Node) -> Node:
        """Return text with enough digits to tell every two doubles apart."""
        text = self.as_text(double)
        if not self.rounds_doubles:
            return text
        rest = sql(":x - :shown", x=double, shown=self.as_double(text))
        with_rest = nodes.joined([text, nodes.text(" + "), self.as_text(rest)])
        return nodes.case([(sql(":rest = 0", rest=rest), text)], with_rest)

    def whole_text(self, whole_number: Node) -> Node:
        return self.as_text(nodes.cast(whole_number, "DECIMAL(38, 0)"))

    def date_text(self, date: Node) -> Node:
        return self.as_text(date)

    def timestamp_text(self, timestamp: Node) -> Node:
        """Return ISO 8601 text in UTC, with a space for the T and no time at midnight."""
        nothing = nodes.text(r"( 00:00:00)?\.0+$|0+$")
        return call("REGEXP_REPLACE", self.microsecond_text(timestamp), nothing, nodes.text(""))

    def in_utc(self, timestamp: Node) -> Node:
        """Return a timestamp that is known to have a zone, made ready for `timestamp_text`."""
        return timestamp

    def now_text(self) -> Node:
        """Return the present moment in UTC, as text of the form 2024-01-31 09:00:00.25."""
        return self.timestamp_text(self.in_utc(sql("CURRENT_TIMESTAMP")))

    def microsecond_text(self, timestamp: Node) -> Node:
        """Return a timestamp as text of the form 2024-01-31 09:00:00.000000."""
        return call("TO_CHAR", timestamp, nodes.text("YYYY-MM-DD HH24:MI:SS.US"))

    def list_of(self, items: Sequence[Node]) -> Node:
        return nodes.array(items)

    def midnight(self, date: Node) -> Node:
        """Return a date as a timestamp."""
        return nodes.cast(date, "TIMESTAMP")

    def json(self, struct: Node) -> Node:
        """Return a struct as the text of a JSON document."""
        return self.as_text(exp.JSONFormat(this=struct))

    def json_value(self, document: Node, path: Sequence[str]) -> Node:
        """Return the text of what these keys lead to in a JSON document, or NULL."""
        steps = exp.JSONPath(
            expressions=[exp.JSONPathRoot(), *(exp.JSONPathKey(this=k) for k in path)]
        )
        value = exp.JSONExtractScalar(this=document, expression=steps, only_json_types=True)
        return self.as_text(exp.Paren(this=value))

    def list_text(self, items: Node) -> Node:
        """Return text that tells every two lists apart."""
        return self.as_text(items)

    def nested_text(self, value: Node) -> Node:
        """Return JSON, a list or a struct as the text that it has as a category."""
        return self.as_text(value)

    def type_named(self, name: str) -> Node:
        """Return the engine's own type for one that is named as DuckDB names it."""
        found: Node = self.adapt(nodes.cast(nodes.NULL, name)).args["to"]
        return found

    def declared_type(self, name: str) -> Node:
        """Return the same for a column's definition, which may have other types than a cast."""
        own = self.declared_types
        return self.type_named(name) if own is None else exp.Var(this=own.get(name, name))

    def parsed(self, text: Node, type_name: str) -> Node:
        """Return text as another type, or NULL where it is not one."""
        return exp.TryCast(this=text, to=nodes.cast(text, type_name).args["to"], safe=True)

    def exponential(self, margin: Node) -> Node:
        """Return e to a power that is never positive, and may be hugely negative."""
        return sql("EXP(:z)", z=margin)

    def mean(self, value: Node) -> Node:
        return sql("AVG(:x)", x=value)

    def is_whole(self, number: Node) -> Node:
        return sql(":x = FLOOR(:x)", x=number)

    def nearest_whole(self, double: Node) -> Node:
        """Return the nearest whole number as a double, as it may be too large for any integer."""
        return sql("FLOOR(:x + 0.5e0)", x=double)

    def failure(self, message: Node) -> Node:
        """Return an expression that stops the statement with this text, which is no constant."""
        return nodes.cast(message, "INTEGER")

    def greatest(self, values: Sequence[Node]) -> Node:
        most = self.most_arguments
        if len(values) > most:
            values = [self.greatest(values[n : n + most]) for n in range(0, len(values), most)]
        return call("GREATEST", *values) if values[1:] else values[0]

    def digest(self, text: Node) -> Node:
        """Return a hash, in small hexadecimal digits, that no release of the engine changes."""
        return exp.MD5(this=text)

    def row_key(self, signature: Node) -> Node:
        """Return what rows are joined by when they are known by their values."""
        return self.exact(signature)

    # Lookups in the row

    def position(
        self, key: Node, values: Sequence[Node], otherwise: Node | None = None, short: int = 0
    ) -> Node:
        """Return 2 for the first value, 3 for the next, ..., and for any other `otherwise`, or 1.

        Up to `short` values are searched as a SHORT_LIST is.
        """
        places = [(value, nodes.integer(place)) for place, value in enumerate(values, 2)]
        return nodes.case(places, otherwise or nodes.integer(1), on=key)

    def pick(self, place: Node, choices: Sequence[Node]) -> Node:
        """Return the choice at a place, from 1."""
        places = [(nodes.integer(number), choice) for number, choice in enumerate(choices, 1)]
        return nodes.case(places, on=place)

    def pick_number(self, place: Node, numbers: Sequence[float]) -> Node:
        """Return the number at a place, from 1."""
        return self.pick(place, [self.double(number) for number in numbers])

    def range_place(self, value: Node, table: Node) -> Node:
        """Return how many rows of the table have a `low` that is no more than the value."""
        raise NotImplementedError

    def array_number(self, array: Node, place: int) -> Node:
        """Return the double at a place in an array, from 1."""
        return exp.Bracket(this=array, expressions=[nodes.integer(place)], offset=1, safe=False)

    # Whole steps

    def lateral(self, columns: Mapping[str, Node], name: str, about: str) -> Node:
        """Return a join that adds these columns to each row.

        Its fence is around the arithmetic alone. One around a whole step would keep a filter on a
        view from reaching the table's index.
        """
        query = self.fence(nodes.select(nodes.named(columns)))
        query.comments = [about] if about else None
        return nodes.join(exp.Lateral(this=exp.Subquery(this=query), alias=nodes.heading(name)))

    def joined_name(self, name: str) -> str:
        """Return the name for a column of a table of ours that is joined to the user's."""
        return name

    def unpivot(self, table: Node, carried: Sequence[Node], cells: Unpivoted) -> Node:
        """Return a row for each of the table's and each of `cells`, with the carried columns."""
        if len(cells) == 1:
            return nodes.select([*carried, *nodes.named(cells[0])], table)
        return self.unpivot_many(table, carried, cells)

    def unpivot_many(self, table: Node, carried: Sequence[Node], cells: Unpivoted) -> Node:
        place = nodes.ref("place", "places")
        columns = {name: self.pick(place, [cell[name] for cell in cells]) for name in cells[0]}
        places = nodes.subquery(self.series(len(cells)), "places")
        return nodes.select([*carried, *nodes.named(columns)], table, joins=[nodes.join(places)])

    def series(self, length: int) -> Node:
        """Return the numbers from 1, in a column named `place`."""
        return self.rows(["place"], [[nodes.integer(number + 1)] for number in range(length)])

    def rows(self, names: Sequence[str], rows: Sequence[Sequence[Node]]) -> Node:
        """Return a query that yields these constant rows."""
        return nodes.select([nodes.STAR], nodes.values(rows, "constants", names))

    def many_rows(self, names: Sequence[str], rows: Sequence[Sequence[Node]]) -> Node:
        """Return the same for texts and doubles, in the form that is quickest if they are many."""
        return self.rows(names, rows)

    def selected_rows(self, names: Sequence[str], rows: Sequence[Sequence[Node]]) -> Node:
        """Return the same without VALUES, which some databases lack in a FROM."""
        # Only the first SELECT of each UNION has to name its columns.
        named = [
            row if place % nodes.MOST_STACKED else nodes.named(dict(zip(names, row, strict=True)))
            for place, row in enumerate(rows)
        ]
        return nodes.stacked([nodes.select(row) for row in named])

    def packed(self, table: Node) -> Node:
        """Return a table whose columns we can't name, made ready for `unpacked`."""
        return table

    def unpacked(self, step: str, helpers: Sequence[str]) -> Node:
        """Return the table's own columns, from a step that has ours beside them."""
        return nodes.star(step, helpers)

    def fence(self, query: Node) -> Node:
        """Keep the engine from pasting this step's long expressions into each later use."""
        return query

    def small_side(self, table: Node, key: str) -> Node:
        """Return a table with no NULL `key`, for a join to the many items of rows' lists."""
        return table

    def is_absent(self, value: Node, table: Node, column: str) -> Node:
        """Return a condition that the value is nowhere in a user's column of the table."""
        return sql(
            "NOT EXISTS (SELECT 1 FROM :table AS scored WHERE :old = :new)",
            new=value,
            old=nodes.column(column, "scored"),
            table=table,
        )

    def row_number(self) -> Node | None:
        """Return a number for each row as it comes, or None if that would gather the rows."""
        return sql("ROW_NUMBER() OVER ()") if self.materializes else None

    def chance(self) -> Node:
        """Return a random number from 0 to 1 for each row: if possible, the same ones each time."""
        position = self.row_number()
        return exp.Rand() if position is None else scrambled(position)

    # Statements

    def check_table_name(self, name: str) -> None:
        """Refuse a name that the engine would reject or cut short."""
        if fault := self.name_fault(name):
            raise SqlnbError(
                f"A table can't be named {quoted(name)}: {fault}. Choose another name."
            )

    def check_column_name(self, name: str) -> None:
        if fault := self.name_fault(name):
            raise SqlnbError(
                f"A column can't be named {quoted(name)}: {fault}. Give another --prefix, or "
                "--top or --positive in place of --probabilities."
            )

    def name_fault(self, name: str) -> str | None:
        if len(name.encode()) > self.longest_name:
            return f"{self.name} allows {self.longest_name} bytes in a name"
        return None

    def needs_column_mapping(self, names: Iterable[str]) -> bool:
        """Return whether a table with these columns must be made with Delta's column mapping."""
        return False

    def stored_order(self, names: Sequence[str]) -> list[Node]:
        """Return the ORDER BY for a table that people will read, where a table keeps its order."""
        return [nodes.ascending(nodes.ref(name)) for name in names]

    def create_schema(self, path: Sequence[str]) -> Node:
        parts = dict(zip(("db", "catalog"), map(nodes.name, path[::-1]), strict=False))
        return exp.Create(this=exp.Table(**parts), kind="SCHEMA", exists=True)

    def ensure_schema(self, path: Sequence[str]) -> list[Node]:
        """Return what a script runs to make a schema that may be there.

        Nothing, if it must be there.
        """
        is_made = self.has_schemas and not self.why_schema_must_exist
        return [self.create_schema(path)] if is_made else []

    def create_table(self, table: Node, query: Node, *, temporary: bool = False) -> Node:
        properties = exp.Properties(expressions=[exp.TemporaryProperty()]) if temporary else None
        return exp.Create(this=table, kind="TABLE", expression=query, properties=properties)

    def properties_for_removal(self, key: str) -> Node | None:
        """Return the properties of a table from which `Engine.remove_rows` takes rows by `key`."""
        return self.create_table(nodes.NULL, nodes.NULL).args.get("properties")

    def drop_table(self, table: Node) -> Node:
        return sql("DROP TABLE IF EXISTS :t", t=table)

    def replace_table(self, table: Node, query: Node) -> list[Node]:
        if self.replaces_tables:
            return [nodes.changed(self.create_table(table, query), replace=True)]
        return [self.drop_table(table), self.create_table(table, query)]

    def publish(self, table: Node, staged: Node) -> list[Node]:
        """Give a table the rows of `staged`, with as short a gap as the engine allows."""
        return self.replace_table(table, nodes.select([nodes.STAR], staged))

    def insert(self, table: Node, query: Node, names: Sequence[str] = ()) -> Node:
        columns = [nodes.name(name) for name in names]
        target = exp.Schema(this=table, expressions=columns) if names else table
        return exp.Insert(this=target, expression=query)
