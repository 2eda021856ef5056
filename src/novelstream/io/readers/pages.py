"""Whether JSON objects that hold arrays of objects are pages of an API's answer, or rows.

Names alone cannot tell: an order has a status, a total and items too. Pages behave as pages do.
"""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from novelstream.io.records import flattened

_PAGING = re.compile(
    r"(?i)(^|[.@_])(next_?(page\w*|token|cursor|link|url|offset)?|cursor|continuation\w*|scroll_id"
    r"|has_?(more|next\w*)|pag(ing|ination)|page_?info)($|\.)"
)
_REMARK = re.compile(
    r"(?i)(.*\.)?(page|offset|limit|start|count|total(_?(count|results|size))?|prev(ious)?|status|ok"
    r"|success|took|timed_out|max_score|total\.\w+|(per|total)_?pages?|page_?size|request_?id|etag)"
    r"|_?(meta(data)?|response_?metadata|links|shards)\..*"
)
_POSITION = re.compile(r"(?i)(.*\.)?(page|offset|start)")
_TOTAL = re.compile(r"(?i)total|count")
_STEADY = re.compile(r"(?i)status|total|start|page")  # in an answer, unless they count on
_WHOLE = re.compile(r"[0-9]{1,15}(\.0)?")
Cells = dict[str, Any]


def longest_array(value: Any) -> tuple[str, list[Cells]]:
    """An object's longest array of objects, which is empty if it has none, and its name."""
    cells = flattened(value) if type(value) is dict else ()
    arrays = ((name, cell) for name, cell in cells if _is_records(cell))
    return max(arrays, key=lambda pair: len(pair[1]), default=("", []))


def are_pages(values: list[Any]) -> bool | None:
    """None if they may be either. More values never overturn a False."""
    name, records = longest_array(values[0])
    if not records:
        return False
    objects = (_cells(each) for each in values if type(each) is dict)
    pages = [each for each in objects if type(each.get(name)) is list]
    sizes, first = [len(page.pop(name)) for page in pages], pages[0]
    if not first:
        return True
    others = [key for key in first if not (_PAGING.search(key) or _REMARK.fullmatch(key))]
    varying = [key for key in first if any(page.get(key) != first[key] for page in pages)]
    # Only the last page that has any records may have fewer than the first.
    are_full = all(b == 0 or b <= a == sizes[0] > 1 for a, b in pairwise(sizes))
    counts = [key for key in first if _REMARK.fullmatch(key) and type(first[key]) is int]
    is_numbered = any(_counts_on(pages, key, sizes) for key in filter(_POSITION.fullmatch, counts))
    if is_numbered or any(map(_PAGING.search, first)):
        return are_full or not {*others} & {*varying}
    if others:
        return False
    totals = (first[key] for key in filter(_TOTAL.search, counts) if key not in varying)
    if any(total >= sum(sizes) for total in totals):
        return True
    is_steady = not any(map(_STEADY.search, varying))
    return None if are_full and is_steady else False


def by_columns(value: Cells, is_column: Callable[[str], bool]) -> bool | None:
    """Whether more known columns are in an object's records than beside them. None on a tie."""
    inner = {key for record in longest_array(value)[1] for key, _ in flattened(record)}
    lead = sum(map(is_column, inner)) - sum(is_column(key) for key, _ in flattened(value))
    return lead > 0 if lead else None


def _cells(value: Cells) -> Cells:
    """A count may be written as `"2"` or `2.0`."""
    return {
        key: int(float(cell))
        if type(cell) in (str, float) and _WHOLE.fullmatch(str(cell))
        else cell
        for key, cell in flattened(value)
    }


def _counts_on(pages: list[Cells], key: str, sizes: list[int]) -> bool:
    """As a page's number or its offset does."""
    steps = [1] * len(sizes) if key.lower().endswith("page") else sizes
    numbers = [*accumulate(steps[:-1], initial=pages[0][key])]
    return all(
        page.get(key) == n or not size for page, n, size in zip(pages, numbers, sizes, strict=True)
    )


def _is_records(cell: Any) -> bool:
    return type(cell) is list and len(cell) > 0 and all(type(each) is dict for each in cell)
