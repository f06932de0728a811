"""A Model as SQL for another engine. The work is in `scripts`, which is slow to import."""

import os
from pathlib import Path
from typing import Unpack

from sqlnb.api.handle import Handle
from sqlnb.options import ColumnOptions, check_keywords


class Exporting(Handle):
    def predict_sql(
        self,
        table: str,
        *,
        dialect: str,
        id: str | None = None,
        verify: object = None,
        **options: Unpack[ColumnOptions],
    ) -> str:
        """One SELECT, with the model inside it, that scores a table of another engine.

        The table need not exist here. `id` names a unique key of it, which makes text quicker to
        score. For a model too large for one statement, this is a script that ends in the query.
        `verify` is an address or a connection on which the SQL is first compared with `predict`.
        """
        from sqlnb.api.scripts import FrozenExport

        check_keywords(options, ColumnOptions)
        with self._opened() as model:
            return FrozenExport.of(model, dialect, options, id).scoring(table, verify)

    def drift_sql(self, table: str, *, dialect: str, max_psi: float | None = None) -> str:
        """A SELECT that gives the features of `drift` for a table of another engine."""
        from sqlnb.api.scripts import FrozenExport

        with self._opened() as model:
            return FrozenExport.of(model, dialect, {}, None).drift(table, max_psi)

    def export_dbt(
        self,
        output: str | os.PathLike[str],
        *,
        dialect: str,
        score_ref: str,
        train_ref: str | None = None,
        id: str | None = None,
        verify: object = None,
        **options: Unpack[ColumnOptions],
    ) -> list[Path]:
        """Write dbt models and tests that score `ref(score_ref)`, and return their paths.

        With `train_ref`, each build counts that table again, with this model's features and
        settings. `output` is a folder under a project's `models`, or the project itself.
        """
        from sqlnb.api.scripts import FrozenExport

        check_keywords(options, ColumnOptions)
        with self._opened() as model:
            export = FrozenExport.of(model, dialect, options, id)
            return export.dbt(Path(output), score_ref, train_ref, verify)
