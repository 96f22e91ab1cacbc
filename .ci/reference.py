"""Writes docs/commands.md and docs/api.md from the source. `make docs` runs it; --check only compares."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import partloop
import partloop.context
from partloop.cli import main

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "`make docs` generates this page from the source."


def command_lines(command: click.Command, parent: click.Context | None, name: str) -> Iterator[str]:
    context = click.Context(command, parent, name)
    if isinstance(command, click.Group):
        for inner in sorted(command.list_commands(context)):
            if (found := command.get_command(context, inner)) and not found.hidden:
                yield from command_lines(found, context, inner)
        return
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"## {context.command_path.removeprefix('partloop ')}\n"
    yield f"```text\n{' '.join([context.command_path, *arguments])}\n```\n"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "") + "\n"
    options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
    if options:
        yield "| Option | |\n|---|---|"
        yield from map(option_row, options)
        yield ""


def option_row(option: click.Option) -> str:
    value = ""
    if isinstance(option.type, click.Choice):
        value = " " + "\\|".join(map(str, option.type.choices))
    elif not option.is_flag:
        value = " " + (option.metavar or option.type.name.upper().removesuffix(" RANGE"))
    default = f" [default: {option.default}]" if option.show_default is True else ""
    text = " ".join(f"{option.help or ''}{default}{' Required.' * option.required}".split())
    return f"| `{', '.join(option.opts + option.secondary_opts)}{value}` | {text} |"


def entry(level: str, name: str, item: Any, callable_: bool = True) -> Iterator[str]:
    parameters = ""
    if callable_:
        signature = inspect.signature(item)
        plain = [
            one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"
        ]
        parameters = re.sub(r"=<.*?>(?=[,)])", "=…", str(inspect.Signature(plain)))
    yield f"{level} {name}\n"
    text = inspect.cleandoc(item.__doc__ or "")
    if text.startswith(f"{name.rpartition('.')[2]}("):  # What a dataclass has in place of a docstring.
        text = ""
    yield "```text\n" + f"{name}{parameters}\n\n{text}".rstrip() + "\n```\n"


def api_lines(module: Any) -> Iterator[str]:
    for name in sorted(module.__all__, key=str.lower):
        item = getattr(module, name)
        if not callable(item):
            continue
        is_error = inspect.isclass(item) and issubclass(item, BaseException)
        yield from entry("##", f"{module.__name__}.{name}", item, not is_error)
        for member, value in (
            inspect.getmembers_static(item) if inspect.isclass(item) and not is_error else []
        ):
            function = getattr(value, "__func__", value)
            if not member.startswith("_") and (isinstance(value, property) or inspect.isfunction(function)):
                yield from entry(
                    "###", f"{name}.{member}", getattr(item, member), not isinstance(value, property)
                )


def pages() -> dict[str, str]:
    commands = ["# Commands\n", f"{GENERATED}\n", *command_lines(main, None, "partloop")]
    api = ["# Python API\n", f"{GENERATED}\n", *api_lines(partloop), *api_lines(partloop.context)]
    return {"commands.md": "\n".join(commands), "api.md": "\n".join(api)}


if __name__ == "__main__":
    for page, content in pages().items():
        if "--check" not in sys.argv:
            (DOCS / page).write_text(content, encoding="utf-8")
        elif (DOCS / page).read_text(encoding="utf-8") != content:
            sys.exit(f"docs/{page} is out of date; run `make docs`")
