"""`novelstream compile`."""

import time
from typing import Annotated

import typer

from novelstream.cli.terminal import say
from novelstream.errors import check_choice


def compile(
    uses: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[USE]...",
            help="tables, text, logs, changes, monitor, or the name of a published method.",
            show_default="the first five",
        ),
    ] = None,
) -> None:
    """Compile the kernels now, as when building a container image, so that no first run waits.

    They are kept in NUMBA_CACHE_DIR if that is set, which may then be read-only.
    """
    from novelstream.runtime.rehearsals import REHEARSALS, USUAL

    for use in uses or ():
        check_choice("use", use, REHEARSALS)
    for use in uses or USUAL:
        began = time.monotonic()
        REHEARSALS[use]()
        say(f"Ready for {use}, after {time.monotonic() - began:.0f} s.")
