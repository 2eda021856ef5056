"""The user's labels, and the codes that methods know them by."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers
from novelstream.errors import InputError
from novelstream.storage.state import Stored, within
from novelstream.tables.values import plain
from novelstream.verdicts import Label

MOST_CLASSES = 2000
LONGEST_LABEL = 1000


def as_list(values: Any, what: str) -> list[Any]:
    """A list from any column-like value; a single value becomes a list of one."""
    if hasattr(values, "ndim") and values.ndim > 1:
        raise InputError(f"{what} must be one column, not {values.ndim}-D")
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(values, method):
            values = getattr(values, method)()
            break
    is_many = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return list(values) if is_many else [values]


def check_label(value: Any) -> Label | None:
    """The label as a built-in string or integer; None if it is null or blank."""
    label = plain(value)
    if isinstance(label, float) and label.is_integer():  # integers beside nulls, in pandas
        label = int(label)
    if label is None or (isinstance(label, str) and not label.strip()):
        return None
    if not isinstance(label, str | int):
        raise InputError(f"a label is a string or an integer, not {value!r}")
    if len(str(label)) > LONGEST_LABEL:
        raise InputError(f"a label may have at most {LONGEST_LABEL:,} characters")
    return label


class Classes(Stored, tag="core.classes"):
    """Codes are never reused. The labels 1 and "1" are one class, spelt as first given.

    `labels` and `codes` are replaced and never changed, so an answer can keep them without a copy.
    """

    labels: list[Label]
    codes: dict[str, int]
    transient = ("_by_code",)

    def __init__(self) -> None:
        self.labels = []  # by code, retired ones included
        self.codes = {}  # the live classes
        self.restore()

    def invariants(self) -> dict[str, bool]:
        return {"codes": within(list(self.codes.values()), len(self.labels))}

    def restore(self) -> None:
        fit = all(type(label) is int and abs(label) < 2**63 for label in self.labels)
        self._by_code = np.array(self.labels, np.int64 if fit else object)

    def known(self) -> list[Label]:
        return [self.labels[code] for code in self.codes.values()]

    def is_live(self, code: int) -> bool:
        return code < len(self.labels) and self.codes.get(str(self.labels[code])) == code

    def decode(self, codes: Integers) -> NDArray[Any]:
        return self._by_code[codes]

    def find(self, label: Label) -> int:
        if str(label) not in self.codes:
            raise InputError(f"there is no class {label!r}")
        return self.codes[str(label)]

    def check(self, labels: Any, count: int) -> list[Label | None]:
        """`count` valid labels that `encode` will accept, with None for each null."""
        if isinstance(labels, dict | set):
            raise InputError(f"labels must be in row order, which a {type(labels).__name__} is not")
        values = as_list(labels, "labels")
        if isinstance(labels, str) and count != 1:
            raise InputError(f"give the labels themselves, one for each row, not {labels!r}")
        if len(values) != count:
            raise InputError(f"there are {count:,} rows but {len(values):,} labels")
        codes = self.codes
        if set(map(type, values)) <= {str, int} and codes.keys() >= set(map(str, set(values))):
            return values
        checked = [v if type(v) is str and v in codes else check_label(v) for v in values]
        if len(codes) + len(set(map(str, set(checked) - {None})).difference(codes)) > MOST_CLASSES:
            raise InputError(f"that makes over {MOST_CLASSES:,} classes; is it the label column?")
        return checked

    def encode(self, labels: list[Label | None]) -> Integers:
        """The codes of checked labels, -1 for None. A new label becomes a class."""
        codes: dict[Label | None, int] = dict.fromkeys(labels, -1)
        distinct = [label for label in codes if label is not None]
        if not self.codes.keys() >= set(map(str, distinct)):
            self._add(distinct)
        codes.update(zip(distinct, map(self.codes.__getitem__, map(str, distinct)), strict=True))
        return np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))

    def _add(self, labels: list[Label]) -> None:
        self.labels, self.codes = list(self.labels), dict(self.codes)
        for label in labels:
            if self.codes.setdefault(str(label), len(self.labels)) == len(self.labels):
                self.labels.append(label)
        self.restore()

    def retire(self, codes: Collection[int]) -> None:
        self.codes = {label: code for label, code in self.codes.items() if code not in codes}

    def go_back(self, labels: list[Label], codes: dict[str, int]) -> None:
        """Become as they were, but for the codes that have been used up since."""
        self.labels, self.codes = labels + self.labels[len(labels) :], codes
        self.restore()

    def rename(self, old: Label, new: Label) -> None:
        """From now on, show the code of `old` as `new`. If that exists, retire the code."""
        self.retire([code := self.codes[str(old)]])
        shown = self.labels[self.codes[str(new)]] if str(new) in self.codes else new
        if str(new) not in self.codes:
            self.codes = self.codes | {str(new): code}
        self.labels = [shown if str(label) == str(old) else label for label in self.labels]
        self.restore()
