"""A Model's account of itself."""

from typing import TYPE_CHECKING

from sqlnb.api.handle import Handle
from sqlnb.options import given, whole
from sqlnb.results.description import Description

if TYPE_CHECKING:
    import pandas


class Describing(Handle):
    def show(self, *, top: int | None = None) -> Description:
        """The model's classes, features by how much they tell, settings and changes.

        Each feature comes with its `top` values, or each class's `top` words. 0 ranks nothing.
        """
        from sqlnb.insight.describing import DEFAULT_TOP, describe

        top = whole("top", given(top, DEFAULT_TOP), 0, 1_000_000)
        with self._opened() as model:
            return describe(model.engine, model.stored, model.fitted, top)

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each feature."""
        return self.show(top=1).to_frame()

    def _repr_html_(self) -> str:
        return self.show()._repr_html_()
