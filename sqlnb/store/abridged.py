"""A model's settings less their usual values, so that a script that holds them is short."""

from collections.abc import Mapping
from typing import Any

from sqlnb.spec import Column, Feature, ModelSpec

_TEXT = Column("", "text", "VARCHAR")
_SPEC, _FEATURE = ModelSpec(_TEXT, ()).to_json(), Feature("", "", ()).to_json()
_COLUMN = _SPEC["target"]


def abridged(spec: Mapping[str, Any]) -> dict[str, Any]:
    """A column of text is only its name, and so is a plain categorical feature of it."""
    nested = {
        "target": _short_column(spec["target"]),
        "features": list(map(_short_feature, spec["features"])),
        "settings": _unusual(spec["settings"], _SPEC["settings"]),
    }
    return _unusual({**spec, **nested}, _SPEC | {"settings": {}, "trained_on": _names(spec)})


def in_full(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `abridged`. Settings that are in full stay as they are."""
    nested = {
        "target": _full_column(spec["target"]),
        "features": list(map(_full_feature, spec["features"])),
    }
    return {**_SPEC, "trained_on": _names(nested), **spec, **nested}


def _names(spec: Mapping[str, Any]) -> tuple[str, ...]:
    columns = [column for feature in spec["features"] for column in feature["columns"]]
    return tuple(dict.fromkeys(column["name"] for column in (*columns, spec["target"])))


def _short_feature(feature: Mapping[str, Any]) -> str | dict[str, Any]:
    nested = {
        "columns": list(map(_short_column, feature["columns"])),
        "parts": tuple(map(_short_feature, feature["parts"])),
    }
    name = feature["columns"][0]["name"]
    unusual = _unusual({**feature, **nested}, _FEATURE | {"name": name, "kind": None})
    return name if unusual == _categorical(name) else unusual


def _categorical(column: str) -> dict[str, Any]:
    return {"kind": "categorical", "columns": [column]}


def _full_feature(short: str | Mapping[str, Any]) -> dict[str, Any]:
    feature = _categorical(short) if isinstance(short, str) else short
    columns = list(map(_full_column, feature["columns"]))
    nested = {"columns": columns, "parts": list(map(_full_feature, feature.get("parts", ())))}
    return {**_FEATURE, "name": columns[0]["name"], **feature, **nested}


def _short_column(column: Mapping[str, Any]) -> str | dict[str, Any]:
    unusual = _unusual(column, _COLUMN | {"name": None})
    return column["name"] if len(unusual) == 1 else unusual


def _full_column(column: str | Mapping[str, Any]) -> dict[str, Any]:
    return {**_COLUMN, **({"name": column} if isinstance(column, str) else column)}


def _unusual(values: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in usual or value != usual[key]}
