"""The log and snapshots, without HTTP. `crash` drops a store as kill -9 would."""

import json
import shutil
import sqlite3
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from novelstream import Detector, InputError, ModelFileError
from novelstream.io.writers import to_json
from novelstream.service import journal, views
from novelstream.service.messages import to_arrow
from novelstream.service.store import SNAPSHOT, Store, Submission
from tests.fixtures.make_service_state import KEYED, crash, make
from tests.service.blobs import draw, with_new_kind

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1" / "service"


def change(action, key=None, **body):
    return Submission(action, to_json(body), key)


def do(store, action, **body):
    (reply,) = store.commit([change(action, **body)])
    return json.loads(reply)


@pytest.fixture
def store(model, tmp_path):
    return Store(model, tmp_path)


def test_every_action_is_replayed_exactly(store, model):
    asked = do(store, "json", rows=with_new_kind())["requests"]
    group = store.stream.model.groups[0].id
    do(store, "skip", rows=asked[:1])
    do(store, "dismiss", group=group)
    do(store, "reopen", group=group)
    do(store, "name", group=group, label="scan")
    do(store, "teach", ids=["2-5", "absent"], labels=["other", "other"])
    do(store, "rename", old="web", new="http")
    do(store, "forget", label="mail")
    store.commit([Submission("arrow", to_arrow(pl.DataFrame(draw(5000)[0])))])
    assert any((store.folder / "journal.inputs").iterdir())
    status = views.get_status(store)
    crash(store)
    again = Store(model, store.folder)
    assert views.get_status(again) == status
    rows = with_new_kind("flood", seed=5)
    assert (
        again.stream.model.process(rows)
        .to_polars()
        .equals(store.stream.model.process(rows).to_polars())
    )


def test_a_crash_between_snapshot_and_trim_repeats_nothing(store, model):
    do(store, "json", rows=draw(5)[0])
    store.stream.model.save(store.folder / SNAPSHOT)
    do(store, "json", rows=draw(2)[0])
    crash(store)
    assert Store(model, store.folder).stream.model.rows == 7


def test_a_name_follows_its_rows_when_a_later_version_groups_them_otherwise(store, model):
    verdicts = do(store, "json", rows=with_new_kind("scan"))["verdicts"]
    (scan,) = store.stream.model.groups
    crash(store)
    # To the version that wrote the log, the scan's id meant quite different rows.
    others = [row["row"] for row in verdicts if (row["label"], row["status"]) == ("web", "known")]
    record = to_json({"group": scan.id, "label": "named", "members": others})
    with sqlite3.connect(store.folder / "journal.sqlite") as sql:
        sql.execute("INSERT INTO log VALUES (2, 0, 'name', 600, ?)", (record,))
    detector = Store(model, store.folder).stream.model
    assert "named" in set(detector.predict(draw(30, ["web"])[0]))
    assert detector.group(scan.id).rows == scan.rows


def test_a_fault_in_one_request_spares_those_committed_with_it(store, monkeypatch):
    def faulty(self, label):
        self.process(draw(9)[0])
        raise RuntimeError("a bug")

    monkeypatch.setattr(Detector, "forget", faulty)
    rows = change("json", rows=draw(2)[0])
    first, failed, last = store.commit([rows, change("forget", label="web"), rows])
    assert failed.status == 500
    assert [row["row"] for reply in (first, last) for row in json.loads(reply)["verdicts"]] == [
        *range(4)
    ]


def test_everything_kept_is_bounded(store, monkeypatch):
    monkeypatch.setattr("novelstream.service.store.LOG_BYTES", 100_000)
    for name, value in {"MOST_EVENTS": 3, "MOST_KEYS": 6, "MOST_KEPT_BYTES": 400}.items():
        monkeypatch.setattr(journal, name, value)
    keyed = [change("json", str(number), rows=draw(1)[0]) for number in range(10)]
    store.commit(keyed + [change("rename", old=old, new=old + "+") for old in ("web", "web+")] * 3)
    store.commit([change("rename", old=old, new=old + "+") for old in ("mail", "mail+")])
    assert not store.snapshot_due()
    do(store, "json", rows=draw(3000)[0])
    assert store.snapshot_due()
    store.snapshot()
    assert not list(store.journal.entries(0)) and not any(store.folder.glob("journal.inputs/*"))
    assert 0 < len(views.events(store, 0, 100)) <= 3
    assert store.journal.reply("3") is None
    forgotten, kept = store.commit([keyed[4], keyed[9]])
    assert forgotten.status == 409 and json.loads(kept)["verdicts"][0]["row"] == 9
    assert store.stream.model.rows == 3010


def test_a_folder_stays_with_the_model_that_it_began_from(store, model, tmp_path):
    before = model.read_bytes()
    do(store, "json", rows=draw(3)[0])
    store.close()
    assert model.read_bytes() == before
    other = Detector.load(model)
    other.forget("web")
    other.save(tmp_path / "other.model")
    with pytest.raises(InputError, match="began from a model other than"):
        Store(tmp_path / "other.model", store.folder)
    assert Store(store.folder / SNAPSHOT, store.folder).stream.model.rows == 3


def test_a_damaged_or_later_folder_is_refused(store, model):
    for _ in range(2):
        do(store, "json", rows=draw(3)[0])
    crash(store)
    for statement, cause in (
        ("DELETE FROM log WHERE sequence = 1", "does not follow"),
        ("PRAGMA user_version = 2", "upgrade"),
    ):
        with sqlite3.connect(store.folder / "journal.sqlite") as sql:
            sql.execute(statement)
        sql.close()
        with pytest.raises(ModelFileError, match=cause):
            Store(model, store.folder)
    (store.folder / "journal.sqlite").write_bytes(b"something else" * 100)
    with pytest.raises(InputError, match="not a database"):
        Store(model, store.folder)


@pytest.mark.parametrize("create", [make, partial(shutil.copytree, FIXTURE)], ids=["new", "kept"])
def test_a_folder_of_format_1_opens(tmp_path, create):
    create(folder := tmp_path / "state")
    store = Store(folder / SNAPSHOT, folder)
    detector = store.stream.model
    assert detector.rows == 607
    assert list(detector.predict(draw(3, ["scan"])[0])) == ["scan"] * 3
    assert "group_named" in [event["kind"] for event in views.events(store, 0, 100)]
    assert json.loads(store.commit([KEYED])[0])["verdicts"][0]["row"] == 600
    assert do(store, "json", rows=draw(1)[0])["verdicts"][0]["row"] == 607


def test_the_label_column_of_the_warm_up_is_not_a_feature(store, model):
    store.stream.model.checkpoints["label_column"] = "kind"
    rows = draw(6)[0]
    labelled = [row | {"kind": "web"} for row in rows]
    verdicts = do(store, "json", rows=labelled[:3])["verdicts"]
    (reply,) = store.commit([Submission("arrow", to_arrow(pl.DataFrame(labelled[3:])))])
    verdicts += pl.read_ipc_stream(reply).to_dicts()
    assert verdicts == Detector.load(model).process(rows).to_polars().to_dicts()
