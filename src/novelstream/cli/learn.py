"""`novelstream learn`."""

import json

from novelstream.cli import common


def learn(
    model: common.ModelPath,
    source: common.Input,
    label: common.LabelColumn = None,
    encoding: common.Encoding = None,
) -> None:
    """Learn labelled rows that are not part of the stream, such as examples of a new class.

    Without --label, the labels are in the column that the model was fitted with, or in `label`.
    """
    from novelstream.cli.feedback import send
    from novelstream.io.labels import label_texts
    from novelstream.io.names import find_column
    from novelstream.io.readers import Reader
    from novelstream.io.writers import to_json
    from novelstream.runtime.files.columns import expect_columns
    from novelstream.runtime.models import load_stream
    from novelstream.service.mail import current_file

    stream = load_stream(current_file(model))
    label = label or stream.checkpoints.get("label_column") or "label"
    reader = expect_columns(Reader(source, encoding=encoding), stream, label)
    table = reader.take()
    labels = label_texts(table[find_column(table.columns, label, reader.name)], reader.name)
    rows = table.drop(labels.name).filter(labels.is_not_null()).to_dicts()
    send(model, "learn", rows=json.loads(to_json(rows)), labels=labels.drop_nulls().to_list())
