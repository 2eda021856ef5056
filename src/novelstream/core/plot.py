"""A picture of a detector's stream: its classes over time, and its groups among the latest rows."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from novelstream.core import views
from novelstream.core.session import Session
from novelstream.errors import InputError
from novelstream.methods.base import ALERT
from novelstream.plotting import figures
from novelstream.plotting.figures import COLOURS, MUTED, shortened
from novelstream.verdicts import ClassSummary
from novelstream.wording import counted

_NAMED = 7  # classes, and groups, that get a colour of their own
_PALE = "#d5d9de"
_LINEAR = 10  # novelty; beyond it the scale is logarithmic
_HEIGHT = 2.6  # inches a panel
_LEGEND: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


@dataclass(frozen=True)
class Plot:
    """Shows itself in a notebook. `figure` is Matplotlib's."""

    figure: Any

    def _repr_png_(self) -> bytes:
        figures.write(self.figure.axes, file := io.BytesIO(), "png")
        return file.getvalue()


def plot(session: Session, path: str | os.PathLike[str] | None) -> Plot:
    if not session.history.count:
        raise InputError("there is nothing to plot before the first row is processed")
    grid = 2, 1, _HEIGHT
    with figures.plot_file(Path(path), *grid) if path else figures.drawing(*grid) as axes:
        _draw_classes(axes[0], views.class_summary(session, recent=False, examples=0))
        _draw_groups(axes[1], session)
        for axis in axes:
            axis.xaxis.set_major_formatter("{x:,.0f}")
            axis.xaxis.get_major_locator().set_params(integer=True)
    return Plot(axes[0].figure)


def _draw_classes(axis: Any, summary: ClassSummary) -> None:
    ranked = sorted(summary.counts.items(), key=lambda item: -sum(item[1]))
    lengths = np.diff(summary.edges)
    layers = [
        ("novel", summary.novel, figures.ALERT),
        ("unknown", summary.unknown, COLOURS[-1]),
        *((f"class {label}", each, COLOURS[n]) for n, (label, each) in enumerate(ranked[:_NAMED])),
    ]
    if len(ranked) > _NAMED:
        rest = lengths - np.sum([counts for _, counts, _ in layers], axis=0)
        layers.append((counted(len(ranked) - _NAMED, "other class"), rest, _PALE))
    names, counts, colours = zip(*layers, strict=True)
    shares = np.array(counts) / lengths
    bands = axis.stackplot(summary.edges, np.c_[shares, shares[:, -1]], colors=colours, step="post")
    axis.legend(bands[::-1], [shortened(name, 30) for name in names[::-1]], **_LEGEND)
    axis.set(title="Verdicts on arrival", ylabel="share of rows", ylim=(0, 1))
    axis.yaxis.set_major_formatter("{x:.0%}")


def _draw_groups(axis: Any, session: Session) -> None:
    start, stop = session.history.oldest, session.history.count
    novelty = session.history.verdicts(start, stop)[1][:, 0]
    axis.plot(np.arange(start, stop), novelty, ".", color=_PALE, markersize=3, label="other rows")
    groups = [*session.groups.open.values(), *session.groups.closed.values()]
    groups = [group for group in groups if group.why == ALERT and group.last_row >= start]
    groups.sort(key=lambda group: (group.state == "answered", -group.size))
    for place, group in enumerate(groups):
        rows = views.member_rows(session, group)
        rows, state = rows[rows >= start], ", answered" * (group.state == "answered")
        look: dict[str, Any] = {"color": MUTED, "zorder": 2}
        if place < _NAMED:
            name = f"group {group.id}: {counted(group.size, 'row')}{state}"
            look = {"color": COLOURS[place], "zorder": 3, "label": name}
        elif place == _NAMED:
            look["label"] = counted(len(groups) - _NAMED, "other group")
        axis.plot(rows, novelty[rows - start], ".", markersize=4, **look)
    axis.legend(markerscale=2, **_LEGEND)
    title = f"Groups among the latest {counted(stop - start, 'row')}"
    axis.set(title=title, xlabel="row", ylabel="novelty")
    axis.set_yscale("symlog", linthresh=_LINEAR)
    axis.yaxis.set_major_formatter("{x:,g}")
