"""Any sequence of rows, feedback, undoing, saving and loading, on each family of methods."""

from functools import cache

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from novelstream import Detector, InputError
from novelstream.runtime.feedback import parse
from novelstream.runtime.models import as_stream
from tests.streams import blobs, with_new_class

LABELS = ("a", "b", "c", "new", "other")
GROUP_VERBS = ("name", "dismiss", "split", "reopen")
VERBS = (*GROUP_VERBS, "teach", "learn", "skip", "rename", "forget", "undo")
STEPS = st.tuples(
    st.sampled_from([*VERBS, "rows", "rows", "name", "teach"]),
    st.integers(0, 999),  # picks the group, row or answer
    st.sampled_from(LABELS),
    st.booleans(),  # whether it is undone at once
)


@cache
def alerted(method):
    detector = Detector(method).fit(*blobs(600))
    detector.process(with_new_class()[0])
    assert detector.groups
    return detector.to_bytes()


def command(detector, verb, pick, label):
    def one_of(choices):
        return choices[pick % len(choices)] if choices else 0

    group = one_of([each.group for each in detector.questions if each.group >= 0])
    rows = [*detector.pending[:3], *(detector.member_rows(group)[-3:] if group else [0])]
    arguments = {
        "name": {"group": group, "label": label},
        "reopen": {"group": one_of([group for each in detector.answers for group in each.closed])},
        "teach": {"rows": [one_of(rows)], "labels": [label]},
        "learn": {"rows": blobs(2, (label,), pick)[0].to_dicts(), "labels": [label] * 2},
        "skip": {"rows": [one_of(detector.pending)]},
        "rename": {"old": one_of(detector.classes), "new": label},
        "forget": {"label": one_of(detector.classes)},
        "undo": {"number": one_of([each.number for each in detector.answers])},
    }
    return parse(verb, arguments.get(verb, {"group": group}))


def seen(detector):
    groups = {group.id: group.size for group in detector.groups}
    return set(detector.classes), set(detector.pending), groups


def take(detector, verb, pick, label, is_undone):
    """What the detector says to one step."""
    if verb == "rows":
        verdicts = detector.process(blobs(50 + pick // 2, LABELS, pick)[0])
        assert {*verdicts.label} <= {*detector.classes}
        return verdicts.to_polars().rows(), verdicts.revisions.to_polars().rows()
    feedback = command(detector, verb, pick, label)
    before, answers = seen(detector), detector.answers
    try:
        outcome, _ = as_stream(detector).apply(feedback)
    except InputError as error:
        assert (seen(detector), detector.answers) == (before, answers)
        return str(error)
    if is_undone and len(detector.answers) > len(answers):
        try:
            detector.undo()
        except InputError as error:  # a published method has trained on it
            assert detector.method != "exemplar"
            return str(error)
        assert (seen(detector), detector.answers) == (before, answers)
    return outcome.text


def test_a_group_reopened_long_after_does_not_own_the_rows_that_came_meanwhile():
    detector = Detector.from_bytes(alerted("ecsminer"))
    (group,) = detector.groups
    detector.dismiss(group.id)
    detector.process(blobs(600)[0].sample(17_000, with_replacement=True, seed=0))
    detector.undo()
    last = detector.process(blobs(50, ("new",))[0]).row
    assert {row for row in detector.member_rows(group.id) if row > group.last_row} <= {*last}


@pytest.mark.parametrize("method", ["exemplar", "ecsminer", "sand", "minas"])
@settings(max_examples=15, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(steps=st.lists(STEPS, min_size=4, max_size=12))
def test_a_model_saved_after_every_step_is_like_one_never_saved(method, steps):
    kept, saved = (Detector.from_bytes(alerted(method)) for _ in range(2))
    for step in [*steps, ("rows", 400, "a", False)]:
        assert take(saved, *step) == take(kept, *step)
        saved = Detector.from_bytes(saved.to_bytes())
        assert (saved.questions, saved.groups) == (kept.questions, kept.groups)
        assert {question.nearest_class for question in kept.questions} <= {*kept.classes}
