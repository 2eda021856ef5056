"""Many classes and groups: what is kept of them stays right, and stays bounded."""

import numpy as np

from benchmarks import growth
from novelstream import Detector
from novelstream.core.groups import SAMPLE
from novelstream.core.portraits import Portraits
from novelstream.methods.base import FIRST_GROUP
from novelstream.tables.rows import Rows


def streamed(detector, endless, start, size):
    verdicts = detector.process(growth.piece(endless, start, size).drop("label"))
    return verdicts, detector._session.method.next_group - FIRST_GROUP


def test_portraits_are_the_first_rows_of_each_class_however_they_are_taught():
    codes = np.random.default_rng(0).choice([-1, 0, 1, 2, 500], 400, p=[0.1, 0.5, 0.2, 0.05, 0.15])
    rows, portraits = Rows(np.zeros((400, 1)), {"place": list(range(400))}), Portraits()
    for part in np.split(np.arange(400), [*range(1, 90), 100, 250]):
        portraits.add(rows[part], codes[part])
    assert len(portraits.parts) < 8
    found = portraits.keep_only([0, 2, 500]) | {code: portraits.of(code) for code in (0, 2, 500)}
    for code, size in {0: SAMPLE, 1: SAMPLE, 2: SAMPLE, 500: 8}.items():
        assert found[code].others["place"] == np.flatnonzero(codes == code)[:size].tolist()
    assert portraits.of(1) is None
    assert portraits.of(-1) is None


def test_the_default_method_opens_most_groups_of_the_benchmarks_floods(tmp_path):
    detector = Detector.load(growth.save_model("groups", tmp_path))
    verdicts, opened = streamed(detector, "groups", 0, 2 * growth.FLOOD_PERIOD)
    assert opened > 0.8 * 2 * growth.FLOOD / growth.GROUP_SIZE
    assert any(event.kind == "novel_class" for event in verdicts.events)


def test_a_group_for_every_row_leaves_the_model_no_larger(tmp_path):
    detector, sizes = Detector.load(growth.save_model(growth.GROUP_PER_ROW, tmp_path)), []
    for start in (0, 20_000):
        verdicts, opened = streamed(detector, growth.GROUP_PER_ROW, start, 20_000)
        sizes.append(len(detector.to_bytes()))
    assert opened == detector.rows
    assert sizes[1] < 1.05 * sizes[0]
    # The latest alerts can still be answered, though they were closed to make room.
    alerts = [event.group for event in verdicts.events if event.kind == "novel_class"]
    detector.name(alerts[-50], "new")
    assert "new" in detector.classes
