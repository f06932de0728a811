"""DuckDB's SQL. Its lookups are lists of constants, which need no join and keep the rows' order."""

from collections.abc import Sequence

from sqlglot import exp

from sqlnb.backends.sql_function import (
    FunctionDialect,
    SqlFunction,
    chained_steps,
    nested_lambdas,
    signature,
)
from sqlnb.query import nodes
from sqlnb.query.dialect import SHORT_LIST, Unpivoted, without_midnight
from sqlnb.query.nodes import Node, array, call, sql
from sqlnb.query.tokenizer import Alphabet, ListTokenizer, run_of, separator_of
from sqlnb.spec import Tokens

# An unpivot of more cells than this is written in two steps, which are quicker and less plain.
_MANY_CELLS = 200
# Each lambda within another doubles the time that a macro takes to bind.
_MOST_LAMBDAS = 6


class _Tokenizer(ListTokenizer):
    splits_on_spaces = True
    alphabet = Alphabet(letters=r"\pL\pN_", marks=r"\pM")

    def lowered(self, text: Node) -> Node:
        return call("LOWER", text)

    def replaced(self, text: Node, pattern: str, new: Node) -> Node:
        return call("REGEXP_REPLACE", text, nodes.text(pattern), new, nodes.text("g"))

    def rough_words(self, text: Node, how: Tokens) -> Node:
        spaced = self.replaced(self.lowered(text), self.alphabet.gap(how), nodes.text(" "))
        return self.split(spaced, " ")

    def characters(self, text: Node) -> Node:
        return self.split(text, "")

    def split(self, text: Node, separator: str) -> Node:
        return call("STRING_SPLIT", text, nodes.text(separator))

    def without(self, words: Node, unwanted: Sequence[str]) -> Node:
        listed = array([nodes.text(word) for word in unwanted])
        is_wanted = sql("NOT :found", found=call("LIST_CONTAINS", listed, nodes.ref("w")))
        return call("LIST_FILTER", words, _lambda("w", is_wanted))

    def runs(self, words: Node, length: int, separator: str) -> Node:
        units = [
            call("STRUCT_EXTRACT", nodes.ref("run"), nodes.integer(n + 1)) for n in range(length)
        ]
        zipped = call("LIST_ZIP", *_shifted(words, length))
        return call("LIST_TRANSFORM", zipped, _lambda("run", run_of(units, separator)))

    def explode_runs(self, table: Node, carried: Sequence[Node], how: Tokens, once: bool) -> Node:
        if once:
            return super().explode_runs(table, carried, how, once)
        # Unless repeats have to be dropped, no list of all a document's runs is needed. Making
        # them from rows of neighbouring units takes far less memory.
        shifted = _shifted(nodes.ref("units"), how.longest)
        units = {f"unit_{n}": call("UNNEST", each) for n, each in enumerate(shifted, 1)}
        beside = nodes.subquery(nodes.select([*carried, *nodes.named(units)], table), "neighbours")
        runs = [run_of(nodes.refs(units)[:n], separator_of(how)) for n in how.lengths]
        return nodes.select([*carried, nodes.alias(call("UNNEST", array(runs)), "token")], beside)

    def concatenated(self, lists: Sequence[Node]) -> Node:
        return call("LIST_CONCAT", *lists)

    def distinct(self, words: Node) -> Node:
        return call("LIST_DISTINCT", words)

    def explode(self, table: Node, carried: Sequence[Node], words: Node, name: str) -> Node:
        # UNNEST copies its input row for every 2,048 items. The list is made in a subquery, so that
        # the row no longer holds the text.
        listed = nodes.select([*carried, nodes.alias(words, "items")], table)
        items = nodes.alias(call("UNNEST", nodes.ref("items")), name)
        return nodes.select([*carried, items], nodes.subquery(listed, "listed"))


def _shifted(units: Node, count: int) -> list[Node]:
    """Return the list from its first item, from its second, and so on."""
    starts, end = map(nodes.integer, range(2, count + 1)), nodes.integer(-1)
    return [units, *(call("LIST_SLICE", units, start, end) for start in starts)]


def _lambda(parameter: str, body: Node) -> Node:
    return exp.Lambda(this=body, expressions=[nodes.own(parameter)], colon=True)


class DuckDB(FunctionDialect):
    name = "duckdb"
    function_takes_query = True
    tokenizer = _Tokenizer()
    materializes = True
    drops_columns = True
    stable_variance = True
    most_joins = 24
    values_are_a_query = True
    most_scans = 200
    keeps_order = True
    has_quick_forms = True
    rolls_back = True
    replaces_tables = True
    knows_zones = True
    reads_offsets = True
    normalizes = True
    unwritable = "\0"
    uncopied = (exp.Alias, exp.Column, exp.Identifier, exp.In, exp.Tuple)

    def exact(self, text: Node) -> Node:
        return nodes.collated(text, nodes.name("C"))

    def folded(self, text: Node, is_brief: bool = False) -> Node:
        # In the brief form, no function can fail. See `position` for why that matters.
        lowered = call("LOWER", self.normalized(text if is_brief else self.narrowed(text), "NFC"))
        return call("TRIM", self.tokenizer.replaced(lowered, r"[\s\pZ]+", nodes.text(" ")))

    def normalized(self, text: Node, form: str) -> Node:
        return call("NFC_NORMALIZE", text)

    def narrowed(self, text: Node) -> Node:
        # TRANSLATE takes two microseconds for even the shortest text.
        is_wide = call("REGEXP_MATCHES", text, nodes.text("[＄-ｚ]"))
        return nodes.case([(is_wide, super().narrowed(text))], text)

    def composed(self, text: Node) -> Node:
        is_ascii = nodes.equal(call("STRLEN", text), call("LENGTH", text))
        return nodes.case([(is_ascii, text)], self.normalized(self.narrowed(text), "NFC"))

    def zoned_time(self, text: Node) -> Node:
        has_offset = call("REGEXP_MATCHES", text, nodes.text(r":[\d.]+ ?(Z|UTC|[-+][\d:]+)$"))
        return nodes.case([(has_offset, self.parsed(text, "TIMESTAMPTZ"))])

    def mean(self, value: Node) -> Node:
        return call("FAVG", value)

    def failure(self, message: Node) -> Node:
        return call("ERROR", message)

    def timestamp_text(self, timestamp: Node) -> Node:
        # Through the epoch, so that the connection's time zone plays no part.
        return without_midnight(self.as_text(call("MAKE_TIMESTAMP", call("EPOCH_US", timestamp))))

    def now_text(self) -> Node:
        return self.as_text(call("MAKE_TIMESTAMP", call("EPOCH_US", call("NOW"))))

    def position(
        self, key: Node, values: Sequence[Node], otherwise: Node | None = None, short: int = 0
    ) -> Node:
        # Only functions that can't fail, and no COALESCE or arithmetic: DuckDB then runs this
        # once for each entry of a column's dictionary, not for each row.
        texts = [value.name for value in values if value.is_string]
        # No value equals this, so it can stand in the first place.
        filler = "-" * (1 + max(len(text) for text in ["", *texts] if not text.strip("-")))
        are_texts = len(texts) == len(values)
        is_short = len(texts) <= max(short, SHORT_LIST)
        if are_texts and is_short and not any("|" in text for text in texts):
            # One string is quicker to write and to bind than a node for each value.
            listed = self.tokenizer.split(nodes.text("|".join([filler, *texts])), "|")
            found = call("LIST_POSITION", listed, key)
        elif are_texts and not is_short and not any("\0" in text for text in texts):
            # An ENUM counts from 0, so two fillers come first.
            member = exp.TryCast(this=key, to=nodes.enum([filler, filler + "-", *texts]))
            found = nodes.cast(call("ENUM_CODE", member), "BIGINT")
        else:
            found = call("LIST_POSITION", array([nodes.NULL, *values]), key)
        found = found if otherwise is None else call("COALESCE", found, otherwise)
        return self.greatest([found, nodes.integer(1)])

    def pick(self, place: Node, choices: Sequence[Node]) -> Node:
        if all(isinstance(choice, exp.Literal) for choice in choices):
            return call("LIST_EXTRACT", array(choices), place)
        return super().pick(place, choices)

    def pick_number(self, place: Node, numbers: Sequence[float]) -> Node:
        # One string is far quicker to write and to parse than a node for each number.
        constants = nodes.number(f"'{list(map(float, numbers))}'::DOUBLE[]")
        # Under this name it runs once for each entry of a dictionary. As LIST_EXTRACT it runs for
        # each row, and scoring takes twice as long.
        return call("ARRAY_EXTRACT", constants, place)

    def many_rows(self, names: Sequence[str], rows: Sequence[Sequence[Node]]) -> Node:
        cells = [cell for row in rows for cell in row]
        if len(rows) < 100 or not all(
            isinstance(c, exp.Literal) and "|" not in c.name for c in cells
        ):
            return self.rows(names, rows)
        # One string for each column is far quicker to write and to bind than a node for each cell.
        columns = {}
        for name, column in zip(names, zip(*rows, strict=True), strict=True):
            items = self.tokenizer.split(nodes.text("|".join(cell.name for cell in column)), "|")
            item = call("UNNEST", items)
            columns[name] = item if column[0].is_string else self.as_double(item)
        return nodes.select(columns)

    def small_side(self, table: Node, key: str) -> Node:
        # DuckDB expects one item for each list, so it would gather the items in its hash table.
        # After this join, which keeps every row, it expects still fewer here.
        query = sql(
            """SELECT small.* FROM :table AS small
               JOIN (SELECT :one AS kept) AS hint ON hint.kept = (:key IS NOT NULL)""",
            table=table,
            one=call("UNNEST", array([nodes.TRUE])),
            key=nodes.ref(key, "small"),
        )
        return nodes.subquery(query, "small")

    def unpivot_many(self, table: Node, carried: Sequence[Node], cells: Unpivoted) -> Node:
        def unnested(items: Sequence[Node]) -> Node:
            # One collation for the column reads better than one for each of its items.
            if all(isinstance(item, exp.Collate) for item in items):
                return self.exact(call("UNNEST", array([item.this for item in items])))
            return call("UNNEST", array(items))

        if len(cells) > _MANY_CELLS:
            # UNNEST copies its input row for every 2,048 items, so the lists are made before it.
            lists = {f"all_{name}": array([cell[name] for cell in cells]) for name in cells[0]}
            listed = nodes.subquery(nodes.select([*carried, *nodes.named(lists)], table), "listed")
            items = {name: call("UNNEST", nodes.ref(f"all_{name}")) for name in cells[0]}
            others = [nodes.star("listed", list(lists))] if carried else []
            return nodes.select([*others, *nodes.named(items)], listed)
        lists = {name: unnested([cell[name] for cell in cells]) for name in cells[0]}
        return nodes.select([*carried, *nodes.named(lists)], table)

    def create_function(self, function: SqlFunction) -> list[str]:
        if function.query is not None:
            body = f"(SELECT answer FROM (\n{function.text(function.query)}\n) AS answer)"
        elif len(function.steps) > _MOST_LAMBDAS:
            result = function.listed(function.result or {}, "{name} := {value}")
            body = "(" + chained_steps(function, f"STRUCT_PACK(\n{result}\n)") + ")"
        else:
            body = nested_lambdas(
                function,
                "LIST_TRANSFORM([STRUCT_PACK(",
                "{name} := {value}",
                ")], lambda {}:",
                ")[1]",
                "STRUCT_PACK",
            )
        heading = signature(function.name(), list(function.parameters))
        return [f"CREATE OR REPLACE MACRO {heading} AS\n{body}"]
