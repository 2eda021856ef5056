"""The sentence transformer, with a model from the hub."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from novelstream import Detector, InputError, ModelFileError
from novelstream.cli import app
from novelstream.tables import sentences
from novelstream.tables.sentences import MOVED, SentenceTransformer

hub = pytest.importorskip("huggingface_hub")
pytest.importorskip("onnxruntime")

NAME = "Xenova/all-MiniLM-L6-v2"
TOPICS = {
    "delivery": ["my parcel has not arrived", "where is the package", "the courier is late"],
    "login": ["I forgot my password", "the account is locked", "cannot sign in"],
}
TABLE = pl.DataFrame(
    {"text": f"{opening} {text}", "topic": topic}
    for opening in ("hello,", "sorry but", "once more", "today", "help me,")
    for topic, texts in TOPICS.items()
    for text in texts
)
UNSEEN = [{"text": "shipment delayed"}, {"text": "wrong username or credentials"}]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    (folder / "model.onnx").symlink_to(hub.hf_hub_download(NAME, "onnx/model.onnx"))
    shutil.copy(hub.hf_hub_download(NAME, "tokenizer.json"), folder)
    return folder


def test_the_command_fits_with_a_transformer_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("messages.csv")
    words = f"messages.csv -o model --label topic --column text=text --text-encoder {NAME}"
    assert CliRunner().invoke(app, f"fit {words}").exit_code == 0
    assert NAME.encode() in Path("model").read_bytes()
    assert Detector.load("model").predict(UNSEEN).tolist() == list(TOPICS)


def test_a_vector_depends_on_neither_its_batch_nor_the_cache(monkeypatch):
    monkeypatch.setattr(sentences, "_SLOW", 4)
    encoder, texts = SentenceTransformer(NAME), ["a", "", "\ud800 b", "! " * 900, *TOPICS["login"]]
    together = encoder.encode(texts)
    encoder._network.encode.cache_clear()
    np.testing.assert_array_equal(together, [encoder.encode([text])[0] for text in texts])
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), [1, 0, 1, 1, 1, 1, 1], atol=1e-5)


def test_a_model_finds_its_encoder_elsewhere_and_refuses_another(folder, monkeypatch):
    detector = Detector(text_encoder=folder, columns={"text": "text"})
    saved = detector.fit(TABLE.select("text"), TABLE["topic"]).to_bytes()
    moved = folder.rename(folder.with_name("moved"))
    with pytest.raises(ModelFileError, match=f"no such folder.*{MOVED}"):
        Detector.from_bytes(saved)
    monkeypatch.setenv(MOVED, str(moved))
    said = Detector.from_bytes(saved).process(UNSEEN).to_polars()
    assert said.equals(detector.process(UNSEEN).to_polars())
    (moved / "tokenizer.json").write_text("{}")
    with pytest.raises(ModelFileError, match="that the model was fitted with"):
        Detector.from_bytes(saved)


def test_the_first_token_is_pooled_if_the_folder_says_so(folder):
    mean = SentenceTransformer(folder).encode(["cannot sign in"])[0]
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert 0.2 < SentenceTransformer(folder).encode(["cannot sign in"])[0] @ mean < 0.99


def test_what_is_no_encoder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"needs tokenizer\.json"):
        Detector(text_encoder=tmp_path)
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("nonsense")
    with pytest.raises(InputError, match="not a sentence transformer"):
        Detector(text_encoder=tmp_path)
