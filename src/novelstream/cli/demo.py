"""`novelstream demo`."""

from dataclasses import replace
from typing import Annotated

import typer

from novelstream.cli.alerts import show_event
from novelstream.cli.terminal import results, show

HELD_BACK = "four"
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
WARM_UP_ROWS = 700
SHADES = " .:+#"


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Show the loop on the review page instead.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for --serve.")] = 8000,
) -> None:
    """See the whole loop on handwritten digits: fit, announce a new class, name it, recognise it.

    The digits come with scikit-learn, so nothing is downloaded and nothing is written.
    """
    if serve:
        from novelstream.cli.serve import serve_demo

        serve_demo(port)
    else:
        _show_loop()


def _show_loop() -> None:
    import numpy as np
    from sklearn.datasets import load_digits

    from novelstream.detector import Detector
    from novelstream.errors import NovelstreamError
    from novelstream.verdicts import NovelClass

    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.data))
    rows = [dict(zip(digits.feature_names, row, strict=True)) for row in digits.data[order]]
    truth = np.array(NAMES)[digits.target[order]]
    known = np.flatnonzero(truth[:WARM_UP_ROWS] != HELD_BACK)
    show(f"Fitting on {len(known)} handwritten digits, with every {HELD_BACK} held back.")
    detector = Detector().fit([rows[place] for place in known], truth[known])
    rows, truth = rows[WARM_UP_ROWS:], truth[WARM_UP_ROWS:]

    show(f"Streaming {len(rows):,} more, all ten digits, without labels.")
    events = (event for row in rows for event in detector.process_one(row).events)
    alert = next((event for event in events if isinstance(event, NovelClass)), None)
    if alert is None:
        raise NovelstreamError("the stream ended with no new class announced")
    show_event(replace(alert, examples=[]), to=results)  # these are better drawn than listed
    pictures = np.array([list(example.values()) for example in alert.examples[:4]], int)
    for line in pictures.reshape(-1, 8, 8).swapaxes(0, 1) * len(SHADES) // 17:
        show("".join("  " + "".join(SHADES[ink] * 2 for ink in part) for part in line).rstrip())

    members = truth[alert.rows].tolist()
    label = max(NAMES, key=members.count)  # what a person would see in the examples
    share = f"{members.count(label)} of its {len(members)} rows"
    show()
    show(f'Naming group {alert.group} "{label}", which is right for {share}.', "bold")
    detector.name(alert.group, label)

    rows, truth = rows[detector.rows :], truth[detector.rows :]
    right, new = detector.process(rows).label == truth, truth == label
    show(
        f"In the other {len(rows)} rows it recognises {right[new].sum()} of {new.sum()} {label}s, "
        f"and {right[~new].mean():.1%} of the rest."
    )
