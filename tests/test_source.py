"""Rules for the source as a whole."""

import re
from collections import Counter
from pathlib import Path

import novelstream


def test_no_two_classes_share_a_name():
    texts = (path.read_text("utf-8") for path in Path(novelstream.__file__).parent.rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"(?m)^class (\w+)", text))
    assert [name for name, count in names.items() if count > 1] == []
