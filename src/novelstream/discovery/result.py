"""What `discover` returns."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from novelstream import display
from novelstream.arrays import Integers
from novelstream.detector import Detector
from novelstream.verdicts import Group, Tabular, Verdicts
from novelstream.wording import counted


@dataclass(frozen=True, repr=False)
class Discovered(Tabular):
    """The new kinds of rows in a table."""

    _group: Integers
    groups: list[Group]  # largest first, each with all its `rows`
    verdicts: Verdicts  # on arrival, without hindsight
    detector: Detector  # has seen the table, and has these groups open, to be named
    _index: Any = None

    @property
    def group(self) -> Any:
        """Each row's group, or -1: an array, or for a pandas table a series with its index."""
        return self._group if self._index is None else self.to_pandas()["group"]

    def __len__(self) -> int:
        return len(self._group)

    def to_polars(self) -> pl.DataFrame:
        """Each row's `group`, nearest known class as `label`, `novelty`, and any id and time."""
        frame = self.verdicts.to_polars().with_columns(group=self._group)
        return frame.select("row", "group", "label", "novelty", pl.col("^(id|time)$"))

    def to_pandas(self) -> Any:
        frame = super().to_pandas()
        return frame if self._index is None else frame.set_axis(self._index)

    def report(self, path: str | PathLike[str], name: str = "", model: str | None = None) -> None:
        """Write one HTML file on the table `name`. `model` is where `detector` has been saved."""
        from novelstream.discovery.report import write_report

        write_report(self, path, name, model)

    def __repr__(self) -> str:
        grouped = np.count_nonzero(self._group >= 0)
        found = counted(len(self.groups), "group")
        return f"<Discovered: {found}, holding {grouped:,} of {counted(len(self), 'row')}>"

    def _repr_html_(self) -> str:
        lines = (
            {"group": each.id, "rows": each.size, "first row": each.first_row}
            | {
                "nearest class": each.nearest_class,
                "why": "; ".join(r.text for r in each.reasons[:2]),
            }
            for each in self.groups
        )
        return display.card(repr(self)[1:-1], display.table(lines, count=len(self.groups)))
