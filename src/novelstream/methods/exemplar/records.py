"""The records that the method's kernels read and write. Distances are in the embedding."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Floats, Matrix
from novelstream.methods.exemplar.tuning import Tuning
from novelstream.search.cells import MOST_PROBES, RANKING, Cells, make_work

Record = Any  # in a kernel, its fields are attributes
Records = NDArray[np.void]
Slots = NDArray[np.int32]

VOTERS = 12  # labelled rows that vote
CHOICES = 4  # classes kept from a vote
LINKS = 8  # neighbours that a row remembers
OWN_LINK = (LINKS - 1) // 2  # the length of its median link is the scale of a row's surroundings
BALL = RANKING  # neighbours that the scan may look at
# Rows since a class may have begun. The last stands for the end of the warm-up.
WINDOWS = np.append(24 * 1.58 ** np.arange(15), 1e9).astype(np.int64)
SHORTEST, LONGEST = WINDOWS[[0, -2]].tolist()
PURITIES = np.array([0.35, 0.65, 0.9])  # shares of a neighbourhood that a new class may have
BLENDS = np.array([0.0, 0.3, 1.0, 3.0, 10.0])  # weights of the second opinion; the vote has 1
FEATURES = 6  # that confidence is estimated from
GROUPS = 256  # followed at once, answered ones included
QUEUE = 512  # rows that one label, or one look at a group, can reach
NONE = -1

# What a group is. From `HELD` on its evidence was enough for an alert, and it is a stratum.
FREE, WEAK, HELD, DRIFT, SIDE, WAITING, ALERT, ANSWERED, DISMISSED = range(9)
# Strata are the sets of rows whose arrival times are counted: all rows, each group, each class,
# and each subclass of a class that holds most of the warm-up.
SUBCLASSES = 8
ALL, FIRST_GROUP_STRATUM, FIRST_SUBCLASS_STRATUM = 0, 1, 1 + GROUPS
FIRST_CLASS_STRATUM = FIRST_SUBCLASS_STRATUM + SUBCLASSES


def _record(**parts: object) -> np.dtype:
    return np.dtype(list(parts.items()), align=True)


ROW = _record(  # a remembered row; its place in the memory is its *slot*
    stratum="i4",
    weight="f4",  # in its stratum's arrival counts
    surprise="f4",  # minus the log of its p-value on arrival
    is_old="?",  # it was never part of the stream, so it is in no window
    is_suspect="?",
    is_named="?",  # labelled with its whole group
    is_indexed="?",  # among the labelled rows, even if its label has been withdrawn
    label="i4",
    guess="i4",
    group="i4",  # a place in the table of groups
    source="i4",  # the slot of the label behind its guess
    arrival="i8",  # the row count when it was remembered
    cost="f8",  # of the cheapest path to a labelled row
    gap="f4",  # to the nearest labelled row
    unasked="f4",  # to the nearest labelled or requested row
    request="i4",  # the slot of that requested row, or NONE
    remoteness="f4",  # to the nearest labelled row, or member of a group of a known class
    doubt="f4",
    novelty="f4",
    links=("i4", LINKS),
    lengths=("f4", LINKS),
    row="i8",  # its number in the stream, or NONE
    serial="i8",  # counts every row ever remembered
    answer="i8",  # the number of the answer that last changed its label
    is_requested="?",
    blends=("i2", len(BLENDS)),  # the class that each blend chose; NONE once scored
    features=("f4", FEATURES),
    subclass="i4",  # that of the label behind its first guess
    said="i4",  # the class in its verdict
)
VOTE = _record(
    codes=("i4", CHOICES),  # strongest first
    votes=("f4", CHOICES),
    sources=("i4", CHOICES),  # the slot of a label behind each
    gap="f4",  # to the nearest labelled row
)
CLASS = _record(
    labelled="f8",
    strangeness="f8",  # by how much its own labelled rows are more surprising than others
    since="i8",  # the row count when it was first taught; NONE for the warm-up's
)
GROUP = _record(
    id="i8",
    state="i8",
    code="i8",  # the nearest class, or the one that it was answered with
    onset="i8",  # the slot of its first member
    opened="i8",  # the row count then
    last_row="i8",
    size="i8",
    next_review="i8",  # the size at which it is next grown and looked over
    next_scan="i8",  # the size before which clusters inside it are passed over
    answer="i8",  # the number of the answer that closed it
    was="i8",  # its state until then
    made_by="i8",  # the number of the answer that split it off
    known_labels="i8",  # of members, that were of classes known before it
    remoteness="f8",  # of its first members
)
TUNING = _record(**{field.name: field.type for field in fields(Tuning)})
STATE = _record(
    false_alarm_rate="f8",
    alert_rate="f8",  # false alerts a row, on a steady stream
    # Measured on the labelled rows:
    spacing="f8",  # between neighbours
    extent="f8",  # between any two rows
    middle="f8",  # of raw novelty
    spread="f8",  # from there to its ninth decile
    usual_decile="f8",  # the novelty there, which is over 1 where the spread is capped
    suspicious="f8",  # the novelty above which a row is a suspect
    strangeness=("f8", SUBCLASSES),  # as for a class
    jitter="f8",  # that breaks ties between copies
    # Moving with the stream:
    count="i8",  # slots in use
    serial="i8",
    labelled="i8",  # slots in the index of labelled rows
    latest="i8",  # the arrival of the newest labelled row
    commonest="i8",  # class
    divided="i8",  # the class that has subclasses, or NONE
    runs="f8",  # the share of recent rows whose nearest neighbour came just before them
    doubted="f8",  # errors expected since the last request that was drawn at random
    median="f8",  # of the novelty of recent rows
    decile="f8",  # and their ninth
    usual_weight="f8",  # of recent rows, before it is divided by this
    weighed="f8",  # rows behind that mean
    blend="i8",  # the one that has been right most often
    errors=("f8", len(BLENDS)),
    coefficients=("f8", FEATURES),  # of the logistic model of confidence
    covariance=("f8", (FEATURES, FEATURES)),
    updated="i8",  # the row count when that model last changed
)


class Graph(NamedTuple):
    """The memory, as kernels see it."""

    state: Records  # one
    tuning: Records  # one
    rows: Records
    embedded: Matrix
    everything: Cells
    labelled: Cells
    classes: Records
    groups: Records
    counts: Floats  # (strata, windows + 1): weights of the rows in each window, and in all
    held_out: Floats  # sorted novelties of labelled rows, each judged by the others


class Scratch(NamedTuple):
    near: Slots
    squared: NDArray[np.float32]
    probed: Slots
    queue: Slots
    ratios: Floats  # (purities + 2, windows)
    work: Matrix
    votes: Records  # one
    rows: Records  # one


def make_scratch(width: int) -> Scratch:
    return Scratch(
        np.zeros(BALL, np.int32),
        np.zeros(BALL, np.float32),
        np.zeros(MOST_PROBES, np.int32),
        np.zeros(QUEUE, np.int32),
        np.zeros((len(PURITIES) + 2, len(WINDOWS))),
        make_work(width),
        np.zeros(1, VOTE),
        np.zeros(1, ROW),
    )
