"""Files as rows. `opening` is the one way in, for `load` and `--file` alike.

Each format but Parquet becomes a table of text (`delimited`, `json_lines`). DuckDB counts the
shapes of its cells (`census`), which decide each column's type (`column_types`).
"""
