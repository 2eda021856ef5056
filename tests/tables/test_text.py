"""Word vectors, runs of characters, scripts without spaces, and key phrases."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from novelstream import Detector
from novelstream.core.phrases import key_phrases, phrases_of
from novelstream.tables import meanings
from novelstream.tables.meanings import WordVectors
from novelstream.tables.tokens import count_tokens

TEXTS = ["My card was stolen", "", "\ud800 naïve café", "東京 \U0001f600", "word " * 900]


def test_word_vectors_match_a_plain_sum():
    tokenizer, vectors, scales = meanings._load()
    for text, found in zip(meanings.readable(TEXTS), WordVectors().encode(TEXTS), strict=True):
        tokens = np.array(tokenizer.encode(text, add_special_tokens=False).ids, int)
        total = scales[tokens] @ vectors[tokens]
        if total.any():
            total *= np.mean(scales[tokens] > 0) / np.linalg.norm(total)
        np.testing.assert_allclose(found, total, atol=1e-4)


def test_a_word_vector_does_not_depend_on_its_batch():
    alone = [WordVectors().encode([text])[0] for text in TEXTS]
    np.testing.assert_array_equal(WordVectors().encode(TEXTS), alone)


def test_word_vectors_match_texts_with_no_word_in_common():
    ours = WordVectors().encode(["cheap automobile", "physician at the clinic", "heavy rainfall"])
    theirs = WordVectors().encode(["inexpensive car", "a hospital doctor", "stormy weather"])
    assert (ours @ theirs.T).argmax(axis=1).tolist() == [0, 1, 2]


def naive_grams(text, runs_from):
    tokens = re.findall(r"[a-z0-9\x80-\U0010ffff]+|[^\x00- ]", text.lower())
    grams = Counter([*tokens, *pairwise(tokens)])
    for token in tokens:
        highest, padded = max(token.encode()), f" {token} "
        for size in ((1, 2) if highest >= 0xE0 else (3, 4)) if highest >= runs_from else ():
            starts = range(min(len(padded) - size + 1, len(padded) - 1))
            grams.update(("run", padded[start : start + size], size) for start in starts)
    return grams


@pytest.mark.parametrize("runs_from", [0, 0xE0])
@settings(derandomize=True, deadline=None, database=None)
@given(texts=st.lists(st.text("abé日本. ", max_size=9), max_size=3))
def test_runs_of_characters_match_a_counter(runs_from, texts):
    counts = count_tokens("column", "text", texts, runs_from)
    grams = [naive_grams(text, runs_from) for text in texts]
    shared = [[sum(one[gram] * other[gram] for gram in one) for other in grams] for one in grams]
    assert (counts @ counts.T).toarray().tolist() == shared


def test_a_new_topic_in_chinese_is_announced_with_its_words():
    topics = {
        "weather": ["下雨", "气温", "台风", "晴天", "预报", "湿度"],
        "food": ["米饭", "饺子", "餐厅", "好吃", "面条", "厨师"],
        "login": ["密码", "登录", "验证码", "账号", "锁定", "重置"],
    }
    random = np.random.default_rng(0)

    def messages(names, count):
        labels = random.choice(names, count)
        texts = ["我的" + "".join(random.choice(topics[label], 5)) + "了" for label in labels]
        return pl.DataFrame({"text": texts}), labels

    detector = Detector().fit(*messages(["weather", "food"], 300))
    table, labels = messages(list(topics), 450)
    verdicts = detector.process(table)
    assert (verdicts.label == labels)[labels != "login"].mean() > 0.95
    assert set(detector.groups[0].reasons[0].value) <= set(topics["login"])


@pytest.mark.parametrize(
    ("texts", "others", "best"),
    [
        (
            ["How can I get a virtual card?", "Where is my virtual card", "Can I get two cards?"],
            ["My card is lost", "Is there a fee?"],
            "virtual card",
        ),
        (["I can't top up", "Top up failed", "how do I top up?"], ["I gave up"], "top up"),
        (
            ["Ich habe das Passwort", "Ich habe kein Passwort", "Passwort?"],
            ["Ich habe das"],
            "passwort",
        ),
        (["我的信用卡丢了", "信用卡被盗了吗", "请冻结我的信用卡"], ["我的快递到了吗"], "信用卡"),
        (
            ["パスワードを忘れました", "パスワードが違います", "パスワード"],
            ["荷物が届きません"],
            "パスワード",
        ),
        (["मेरा पासवर्ड खो गया", "पासवर्ड बदलना", "नया पासवर्ड"], ["मेरा पैसा"], "पासवर्ड"),
    ],
)
def test_a_key_phrase_names_the_topic(texts, others, best):
    phrases, strength = key_phrases(*([*map(phrases_of, part)] for part in (texts, others)))
    assert phrases == [best] and strength > 0.6
