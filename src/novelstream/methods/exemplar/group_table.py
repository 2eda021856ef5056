"""Find, set up and free places in the memory's table of groups."""

import numpy as np

from novelstream.arrays import Integers
from novelstream.methods.exemplar.gate import remoteness
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.records import ALERT, ANSWERED, DISMISSED, FREE, HELD, NONE, WEAK

MOST_ALERTS, MOST_QUESTIONS = 64, 32  # groups open at once


def vacancy(memory: Memory, state: int) -> int:
    """A free place for a group in this state, or else that of the longest idle of least worth."""
    states = memory.groups["state"]
    rivals = states == ALERT if state == ALERT else (states >= WEAK) & (states < ALERT)
    if np.count_nonzero(rivals) < (MOST_ALERTS if state == ALERT else MOST_QUESTIONS):
        kinds = (states == kind for kind in (FREE, ANSWERED, DISMISSED, ALERT, HELD))
        rivals = next((found for found in kinds if found.any()), states > FREE)
    place = int(np.where(rivals, memory.groups["last_row"], np.inf).argmin())
    release(memory, place)
    return place


def release(memory: Memory, place: int) -> None:
    """Frees a place in the table, and the rows of the group that had it."""
    if memory.groups[place]["state"] != FREE:
        memory.move(memory.members(place), NONE)
        memory.groups[place]["state"] = FREE


def begin(memory: Memory, place: int, cluster: Integers, state: int, now: int) -> None:
    """Sets up a free place for a group that begins with these slots. It has no members yet."""
    group, rows = memory.groups[place], memory.rows
    group["state"], group["opened"], group["onset"] = state, now, cluster.min()
    group["size"] = group["known_labels"] = group["next_scan"] = group["next_review"] = 0
    group["answer"] = group["made_by"] = NONE
    group["remoteness"] = remoteness(memory, rows["remoteness"][cluster])
    group["code"] = np.bincount(rows["guess"][cluster]).argmax()
