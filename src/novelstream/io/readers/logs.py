"""Raw logs: a row for each line, with the stack trace that follows it."""

import re
from collections.abc import Iterator
from statistics import median

import polars as pl

from novelstream.io.readers.layout import NUMBER, SplitRow, split_records
from novelstream.io.readers.opened import Opened, Sample
from novelstream.io.stamps import HEAD, STAMP
from novelstream.io.words import LOG_LINE

MOST_JOINED = 500  # lines of one row
_ENOUGH = 20  # lines, to tell a log from a table whose first line could be either
_STAMP = re.compile(STAMP)
_OPENS_WITH_STAMP = re.compile(rf"\W{{0,2}}(?:\d+>1? ?)?(?:{STAMP})")
_WORD = re.compile(r"[^\W\d_]{2,}")
_PAIRS = re.compile(r"[\w.]+=\S*.* [\w.]+=")
_TRACE = (
    r"^(?:[ \t]|Caused by: |Suppressed: |Traceback \(most|During handling of |The above exception "
    r"|goroutine \d+ \[|created by |[\w$./*()-]+\.[\w$]+\(.*\)$|[\]})][\]});,]*$"
    r"|(?:[\w$]+\.)*[\w$]*(?:Exception|Error|Throwable)(?::|$))"
)
_JOURNAL = r"^-- (?:Logs begin|Journal begins|No entries|Boot [0-9a-f]+|Reboot).* --$"


def is_log(sample: Sample) -> bool | None:
    """Whether the lines are messages, with no header above them."""
    lines = [f"{line}\n" for line in sample.lines.decode(errors="replace").split("\n", 300)[:-1]]
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if not lines:
        return None
    first = re.split(r"[,;\t|]", lines[0].strip())
    if all(len(cell.split()) <= 1 + (len(first) > 1) and "=" not in cell for cell in first):
        if not _STAMP.search(lines[0]) or _is_measured(first):
            return False
    elif _OPENS_WITH_STAMP.match(lines[0]) and len(lines[0].split()) > 6 > len(first):
        return True
    if len(lines) < _ENOUGH and not sample.complete:
        return None
    _, records, top = split_records(lines)
    if top is None or median(len(_WORD.findall(line)) for line in lines) < 2:
        return False
    rows = [record for record in records if record.first_line > top.first_line]
    if len(top.cells) == 1:
        is_name = len(top.cells[0].split()) <= 3 and not re.search(r"[\d=:]", top.cells[0])
        return not (is_name and all(len(row.cells) == 1 for row in rows))
    if sum(len(row.cells) == len(top.cells) for row in rows) < len(rows) / 2:
        return True
    return _is_message(top, rows) and not _is_measured(top.cells)


def _is_measured(cells: list[str]) -> bool:
    """Whether these are a row of a table without a header: numbers, for the most part."""
    others = [cell for cell in cells if not _STAMP.fullmatch(cell.strip())]
    is_wordy = any(len(cell.split()) > 2 for cell in others)
    return not is_wordy and 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in others) >= len(others)


def _is_message(top: SplitRow, rows: list[SplitRow]) -> bool:
    """Whether what stands in the place of a header is a line like the others."""
    if _STAMP.search(top.cells[0]) or _PAIRS.search(" ".join(top.cells)):
        return True
    words = set(_WORD.findall(" ".join(top.cells)))
    alike = sum(
        row.cells != top.cells
        and 2 * len(words & {*_WORD.findall(" ".join(row.cells))}) > len(words)
        for row in rows
    )
    return len(top.cells[0].split()) > 2 and alike > 0


def read_log(opened: Opened) -> Iterator[pl.DataFrame]:
    """Columns `time`, as the line writes it, and `log_line`."""
    held = pl.Series("line", [], pl.String)  # the last row, whose trace may be yet to come
    for block in opened.blocks():
        lines = pl.Series("line", [block.plain().data.decode()]).str.split("\n").explode()
        lines = lines.str.strip_chars_end().str.strip_chars("\0")
        lines = pl.concat([held, lines.filter((lines != "") & ~lines.str.contains(_JOURNAL))])
        rows = _joined(lines)
        if len(rows) and not opened.source.is_dry():
            rows, held = rows[:-1], rows[-1:].str.split("\n").explode()
        else:
            held = held.clear()
        yield _frame(rows)
    yield _frame(_joined(held))


def _joined(lines: pl.Series) -> pl.Series:
    follows = lines.str.contains(_TRACE)
    if follows.any():
        follows &= ~lines.str.contains(rf"^\s*\W?(?:{STAMP})")
    if not follows.any():
        return lines
    rows = pl.DataFrame({"line": lines, "row": (~follows).cum_sum()})
    part = (pl.int_range(pl.len()).over("row") // MOST_JOINED).alias("part")
    joined = rows.group_by("row", part, maintain_order=True).agg(pl.col("line").str.join("\n"))
    return joined["line"]


def _frame(rows: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"time": rows.str.head(HEAD).str.extract(STAMP, 0), LOG_LINE: rows})
