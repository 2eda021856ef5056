"""`novelstream teach`."""

from pathlib import Path
from typing import Annotated

import typer

from novelstream.cli.common import Encoding, ModelPath
from novelstream.cli.terminal import listed
from novelstream.errors import InputError


def teach(
    model: ModelPath,
    labels_file: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS_FILE",
            help="A table with a label column, and a row or id column; - is standard input.",
        ),
    ],
    encoding: Encoding = None,
) -> None:
    """Give true labels for earlier rows: late, partial and in any order.

    `inspect --requests FILE` writes such a table for the rows that the model asks about. Blank
    labels are skipped. If a run or a service is using the model, the labels reach it at once.
    """
    import polars as pl

    from novelstream.cli.feedback import send
    from novelstream.detector import Detector
    from novelstream.io.labels import label_texts
    from novelstream.io.readers import Reader
    from novelstream.service.mail import current_file

    # The stream's own names for these columns will do as well.
    detector = Detector.load(current_file(model))
    label_names = ["label", *filter(None, [detector.checkpoints.get("label_column")])]
    key_names, time_names = (
        [*names, *(column.name for column in detector.columns if column.kind == names[-1])]
        for names in (["row", "id"], ["time"])
    )
    reader = Reader(labels_file, text=[*label_names, *key_names, *time_names], encoding=encoding)
    table = reader.take()
    label, key, time = (
        next((name for name in names if name in table.columns), None)
        for names in (label_names, key_names, time_names)
    )
    if label is None or key is None:
        found = listed(table.columns)
        raise InputError(f"{reader.name}: needs the columns label and row (or id), but has {found}")
    table = table.filter(label_texts(table[label], reader.name).is_not_null())
    written, labels = (label_texts(table[name], reader.name) for name in (key, label))
    keys = written.str.strip_suffix(".0").cast(pl.Int64, strict=False) if key == "row" else written
    if keys.has_nulls():
        place = keys.is_null().arg_true()[0]
        cell = written[place] or ""
        raise InputError(f"{reader.name}: the label {labels[place]!r} has {cell!r} as its {key}")
    given = {"rows" if key == "row" else "ids": keys.to_list(), "labels": labels.to_list()}
    if time and key != "row":
        given["times"] = label_texts(table[time], reader.name).to_list()
    send(model, "teach", **given)
