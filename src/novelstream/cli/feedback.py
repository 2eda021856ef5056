"""A subcommand for each verb of feedback, and its delivery to whoever is writing the model."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from novelstream.cli.common import ModelPath
from novelstream.cli.terminal import say, show
from novelstream.errors import InputError
from novelstream.runtime.feedback import VERBS, parse


def add_verb(app: typer.Typer, verb: str) -> None:
    """Its arguments are MODEL, then the verb's fields. A truth is a flag."""

    def command(model: Path, **arguments: Any) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, value in given.items():
            if isinstance(value, str):
                if value.startswith("--") or not value.isprintable() or not value.strip():
                    raise InputError(f"{value!r} cannot be a {name}")
                given[name] = value.strip()
        send(model, verb, **given)

    schema = VERBS[verb].model_json_schema()
    kind = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("model", kind, annotation=ModelPath)]
    for name, field in schema["properties"].items():
        meaning, is_required = field.get("description"), name in schema.get("required", ())
        about = typer.Argument(metavar=name.upper(), help=meaning, show_default=False)
        if field.get("type") == "boolean":
            about = typer.Option(f"--{name.replace('_', '-')}", help=meaning)
        default = inspect.Parameter.empty if is_required else None
        annotation: Any = Annotated[_type_of(field), about]
        parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    # Unknown options are let through so that -1 can be a label.
    settings = {"ignore_unknown_options": True}
    app.command(verb, help=VERBS[verb].__doc__, context_settings=settings)(command)


def _type_of(field: dict[str, Any]) -> Any:
    if len(given := [each for each in field.get("anyOf", ()) if each.get("type") != "null"]) == 1:
        return _type_of(given[0])
    if field.get("type") == "array":
        return list[_type_of(field["items"])]  # type: ignore[misc]
    return {"integer": int, "number": float, "boolean": bool}.get(field.get("type", ""), str)


def send(model: Path, verb: str, **arguments: Any) -> None:
    """Have feedback applied to a model file or by a service, and say what came of it."""
    message = [verb, parse(verb, arguments).arguments()]

    from novelstream.service.mail import deliver

    if (text := deliver(model, message)) is None:
        say(f"Kept for {model}: the command that is writing it has not yet answered.")
    else:
        show(text)
