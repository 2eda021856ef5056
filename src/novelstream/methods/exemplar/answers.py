"""What naming, splitting, merging and their undoing do to the memory."""

import numpy as np

from novelstream.arrays import Integers, Mask, Matrix
from novelstream.methods.exemplar import spreading
from novelstream.methods.exemplar.gate import Gate
from novelstream.methods.exemplar.group_table import MOST_ALERTS, begin, release, vacancy
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.records import ALERT, ANSWERED, DRIFT, FREE, NONE, WEAK
from novelstream.methods.exemplar.splitting import halves
from novelstream.methods.exemplar.tuning import Tuning
from novelstream.neighbours import squared_distances

_MOST_PARTS = 4
_SMALLEST_PART = 16  # times smaller than its group


def close(memory: Memory, place: int, state: int, answer: int) -> None:
    group = memory.groups[place]
    group["was"], group["state"], group["answer"] = group["state"], state, answer
    memory.move(memory.members(place), place)


def settle(
    memory: Memory, gate: Gate, place: int, source: int, code: int, now: int, answer: int
) -> None:
    """Closes a group that is the class `code`, as the label of the slot `source` says."""
    group, rows = memory.groups[place], memory.rows
    if group["state"] not in (WEAK, DRIFT):  # the gate never has to weigh their like
        was_new = memory.classes[code]["since"] > rows[group["onset"]]["arrival"]
        gate.remember(
            now, float(group["remoteness"]), float(group["size"]), was_new, int(group["id"])
        )
    memory.follow_label(memory.members(place), source, code)
    group["code"] = code
    close(memory, place, ANSWERED, answer)


def representatives(memory: Memory, place: int) -> Integers:
    """The members that take a group's name as their label. The others only follow them.

    A name rests on a few examples. If the group was mixed, many such labels would teach its class
    to take all kinds of rows.
    """
    members = memory.members(place)
    members = members[memory.rows["label"][members] < 0]
    count = min(max(round(len(members) ** 0.5), memory.tuning.fewest_rows), len(members))
    return members[np.linspace(0, len(members) - 1, count, dtype=int)]


def cut(sample: Matrix, tuning: Tuning) -> list[Mask]:
    """A sample's parts: two, and more for as long as any is clearly two itself."""
    parts, places = [np.ones(len(sample), bool)], np.arange(len(sample))
    while len(parts) < _MOST_PARTS:
        fewest = max(len(sample) // _SMALLEST_PART, 1 if len(parts) == 1 else tuning.fewest_rows)
        cuts = [
            (halves(sample[p], fewest), n) for n, p in enumerate(parts) if p.sum() >= 2 * fewest
        ]
        (side, deviations), which = max(cuts, key=lambda each: each[0][1], default=((places, 0), 0))
        if len(parts) > 1 and deviations < tuning.apart:
            break
        leaving = np.isin(places, places[parts[which]][side])
        parts[which : which + 1] = [parts[which] & ~leaving, leaving]
    return parts


def split(
    memory: Memory,
    place: int,
    numbers: Integers,
    sample: Matrix,
    parts: dict[int, Mask],
    answer: int,
) -> dict[int, Integers]:
    """Gives each member to the part that holds the nearest of the sampled rows `numbers`."""
    members, whole = memory.members(place), memory.groups[place].copy()
    nearest = squared_distances(memory.embedded[members], sample).argmin(axis=1)
    close(memory, place, ANSWERED, answer)
    found = {}
    for number, part in parts.items():
        own = memory.rows["row"][members]
        slots = members[np.where(np.isin(own, numbers), np.isin(own, numbers[part]), part[nearest])]
        home = vacancy(memory, whole["state"])
        group = memory.groups[home : home + 1]
        group[:] = whole
        group[["id", "made_by", "size"]] = number, answer, len(slots)
        memory.move(slots, home)
        found[number] = np.union1d(memory.rows["row"][slots], numbers[part])
    return found


def regroup(memory: Memory, groups: dict[int, Integers]) -> list[int]:
    """Replaces all groups by alerts on these rows. Returns those of which enough is remembered."""
    for place in range(len(memory.groups)):
        release(memory, place)
    held, rows = list[int](), memory.used
    for number, members in list(groups.items())[:MOST_ALERTS]:
        if len(slots := np.flatnonzero(np.isin(rows["row"], members))) >= memory.tuning.fewest_rows:
            begin(memory, len(held), slots, ALERT, int(rows["row"][slots[0]]))
            memory.move(slots, len(held))
            memory.groups[["id", "size", "last_row"]][len(held)] = number, len(slots), members[-1]
            held.append(number)
    return held


def reopen(memory: Memory, gate: Gate, place: int) -> Mask:
    """Opens an answered group again. Returns which rows must be guessed again."""
    group, members = memory.groups[place], memory.members(place)
    group["state"], group["answer"], group["known_labels"] = group["was"], NONE, 0
    gate.retract(int(group["id"]))
    memory.move(members, place)
    return memory.used["group"] == place


def join_parts(memory: Memory, answer: int) -> None:
    """Takes back a split."""
    groups = memory.groups
    wholes = np.flatnonzero((groups["answer"] == answer) & (groups["state"] != FREE))
    for part in np.flatnonzero((groups["made_by"] == answer) & (groups["state"] != FREE)).tolist():
        members = memory.members(part)
        release(memory, part)
        memory.move(members, wholes[0] if len(wholes) else NONE)


def recode(memory: Memory, old: int, new: int) -> None:
    """Turns every mention of one class into another."""
    rows = memory.used
    for codes in (rows["label"], rows["guess"], rows["said"], memory.groups["code"]):
        codes[codes == old] = new


def guess_again(memory: Memory, changed: Mask) -> None:
    """For the rows whose labels have changed, and all that took their guess from those."""
    rows = memory.used
    is_affected = changed | (changed[rows["source"]] & (rows["source"] >= 0))
    is_affected |= memory.classes["labelled"][rows["guess"]] == 0
    spreading.guess_again(memory.graph, np.flatnonzero(is_affected), memory.scratch)


def is_open(memory: Memory) -> Mask:
    return (memory.groups["state"] >= WEAK) & (memory.groups["state"] <= ALERT)
