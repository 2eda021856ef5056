"""The `novelstream` command. Each subcommand is a module, imported only when it is asked for.

The module has a function of its own name, or else an `app` of further subcommands.
"""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from novelstream.cli.terminal import say
from novelstream.errors import NovelstreamError

COMMANDS = {
    "demo": "See the whole loop on handwritten digits, in seconds.",
    "discover": "Find what is new in a finished file.",
    "fit": "Make a model from a labelled sample.",
    "run": "Judge a stream and announce new classes.",
    "teach": "Give true labels for earlier rows.",
    "learn": "Learn labelled rows from outside the stream.",
    "inspect": "Show a model's classes, open groups and questions.",
    "evaluate": "Score methods on a labelled stream.",
    "multistream": "Label one stream from the labels of another.",
    "changes": "Find where a stream's distribution changes.",
    "serve": "Serve a model over HTTP, with a review page.",
    "kafka": "Judge the messages of a Kafka topic.",
    "monitor": "Find incidents in machine metrics.",
    "traffic": "Work on network captures.",
    "syscalls": "Work on system-call logs.",
    "actors": "Find new political actors in news.",
    "compile": "Compile the kernels ahead of time, for a container image.",
}


class _Commands(TyperGroup):
    """Lists every command without importing any, and ends a failure in one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary))

    def list_commands(self, ctx: Any) -> list[str]:
        """Each verb of feedback that has no module of its own is a command too."""
        from novelstream.runtime.feedback import VERBS

        for name in VERBS.keys() - self.commands.keys():
            self.add_command(TyperCommand(name, help=VERBS[name].__doc__))
        first = list(COMMANDS)[: list(COMMANDS).index("teach")]
        return list(dict.fromkeys([*first, *VERBS, *COMMANDS]))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, commands = args[0], typer.Typer()
        if name in COMMANDS:
            module = import_module(f"{__name__}.{name}")
            if hasattr(module, "app"):
                commands = module.app
            else:
                commands.command()(getattr(module, name))
        elif name in self.list_commands(ctx):
            import_module(f"{__name__}.feedback").add_verb(commands, name)
        if commands.registered_commands:
            commands._add_completion, commands.rich_markup_mode = False, None
            self.commands[name] = typer.main.get_command(commands)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Whoever was reading has seen enough. Nothing more may be flushed at them.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit from None
        except NovelstreamError as error:
            problem = str(error)
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        say(f"error: {problem}", "red")
        raise typer.Exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("novelstream", version("novelstream"))
        raise typer.Exit


app = typer.Typer(
    cls=_Commands,
    rich_markup_mode=None,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _novelstream(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify an endless stream, notice classes nobody has seen, learn them from few labels."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, and exit with its status."""
    if sys.stderr.isatty():
        logging.getLogger("novelstream").setLevel(logging.INFO)
        logging.getLogger("novelstream").addHandler(logging.StreamHandler())
    app(arguments, prog_name="novelstream")
