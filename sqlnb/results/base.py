"""Results that print as JSON, convert to DataFrames, and show as tables in a notebook."""

import dataclasses
import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

_NOTEBOOK_ROWS = 100


class Records(list[dict[str, Any]]):
    """A small table: a list with a dict for each row."""

    def to_frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(list(self))

    def _repr_html_(self) -> str:
        names = list(dict.fromkeys(name for row in self for name in row))
        rows = [[row.get(name) for name in names] for row in self[:_NOTEBOOK_ROWS]]
        more = f"<p>and {len(self) - len(rows):,} more rows</p>" if len(self) > len(rows) else ""
        return _html_table(names, rows) + more


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    """Figures and tables. A field whose default is None is left out while it is None."""

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {
            name: value.to_dict() if isinstance(value, Result) else value
            for name, value in self._fields().items()
        }

    def to_frame(self) -> "pandas.DataFrame":
        """The figures, as one row. Each table has a `to_frame` of its own."""
        return Records([figures(self)]).to_frame()

    def _fields(self) -> dict[str, Any]:
        return {
            field.name: value
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) is not None or field.default is not None
        }

    def _repr_html_(self) -> str:
        parts = [_html_table([], list(figures(self).items()))]
        for name, value in self._fields().items():
            if isinstance(value, Records | Result) and value:
                parts.append(f"<h4>{name.replace('_', ' ').capitalize()}</h4>{value._repr_html_()}")
        return "".join(parts)


def figures(result: Result) -> dict[str, Any]:
    """Its fields that are not tables."""
    fields = result._fields().items()
    return {name: value for name, value in fields if not isinstance(value, Records | Result)}


def _html_table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_html_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    head = f"<thead>{line('th', names)}</thead>" if names else ""
    body = "".join(line("td", row) for row in rows)
    # The classes keep MathJax from reading users' dollar signs as formulas.
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{body}</tbody></table>'


def _html_text(value: object) -> str:
    if isinstance(value, float):
        # Never fewer digits than the whole part has.
        return f"{value:.1f}".removesuffix(".0") if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else html.escape(str(value))
