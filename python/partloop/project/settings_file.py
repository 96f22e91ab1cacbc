"""partloop.toml: every setting with its meaning, and the defaults as comments."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel

from partloop.errors import PartloopError
from partloop.project.settings import TABLES, About, Settings, checked_settings
from partloop.runtime.files import write_atomically

_HEADER = (
    "# This project's settings. To change a default, delete the # before it. `partloop run` checks them."
)
_SHOWN_FOR_NONE = {"budget": 10.0, "max_answers": 200}
_ADVICE = {  # By how tomllib's message starts.
    "Cannot overwrite|Duplicate": "That setting is there twice; delete one",
    "Cannot declare": "That table is there twice; put its settings under one heading",
    "Unescaped|Invalid hex|Escaped": "A path with backslashes needs single quotes",
    "Invalid value|Unterminated|Illegal character|Expected \"'": "Text needs straight quotes at both ends",
    "Expected '='|Invalid statement": "A setting is written as name = value",
}


def read_settings(path: Path) -> Settings:
    choices = read_choices(path)
    try:
        return checked_settings(choices)
    except PartloopError as error:
        raise PartloopError(f"{path}: {error}") from error


def read_choices(path: Path) -> dict[str, Any]:
    """What the file sets, unchecked and without the defaults."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return _respelt(tomllib.loads(text))
    except UnicodeDecodeError as error:
        raise PartloopError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise PartloopError(f"{path} is not valid TOML: {_explain(str(error), text)}") from error


def _explain(fault: str, text: str) -> str:
    """tomllib's message, the line that it means, and the remedy if one is known."""
    place = re.search(r"at line (\d+)", fault)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    advice = [remedy for start, remedy in _ADVICE.items() if re.match(start, fault)]
    if fault.startswith(("Invalid", "Expected")) and re.search("[\u00a0\u3000]", line):
        advice = ["That line has a no-break or full-width space; type a plain one"]
    return ". ".join([f"{fault}, in `{line.strip()}`", *advice])


def _respelt(table: dict[str, Any], keys_are_names: bool = False) -> dict[str, Any]:
    """`Max-Answers` is `max_answers`."""
    result = {}
    for key, value in table.items():
        name = key if keys_are_names else key.lower().replace("-", "_")
        if name in result:
            raise PartloopError(f"the setting {name} is there twice")
        result[name] = _respelt(value, name == "about") if isinstance(value, dict) else value
    return result


def moved_paths(chosen: Mapping[str, Any], old: Path, new: Path) -> dict[str, Any]:
    """Settings whose paths started from `old`, for a project in `new`.

    Paths inside the project are relative and others absolute, so that both hold when its folder moves.
    """

    def moved(text: str) -> str:
        path, home = _direct(old / Path(text).expanduser()), _direct(new)
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    settings, paths = checked_settings(chosen), {}
    for name in {"source", "crowd"} & chosen.keys():
        kind, _, path = getattr(settings, name).partition(":")
        paths[name] = f"{kind}:{moved(path)}" if path else kind
    if settings.test:
        paths["test"] = moved(settings.test)
    for name in ("backbone", "teacher"):
        if (network := getattr(settings, name)) and (old / Path(network).expanduser()).exists():
            paths[name] = moved(network)
    return {**chosen, **paths}


def _direct(path: Path) -> Path:
    """Absolute and without `..`. Links are otherwise kept, since the user chose those names."""
    return path.resolve() if ".." in path.parts else path.absolute()


def write_settings(path: Path, chosen: Mapping[str, Any]) -> None:
    """Only what was `chosen` is set, so that changing the preset later changes the rest."""
    settings = checked_settings(chosen)
    lines = [_HEADER, *_entries(settings, {"version", *chosen})]
    for name in settings.categories:
        about = settings.about.get(name, About())
        header = f"[about.{tomlkit.key(name).as_string()}]"
        if name in settings.about or name == settings.categories[0]:
            lines += ["", header if name in settings.about else f"# {header}"]
            lines += _entries(about, about.model_fields_set)
    tables: dict[str, BaseModel] = {"people": settings.people, "simulation": settings.simulation}
    for name, table in tables.items():
        lines += ["", f"[{name}]", *_entries(table, table.model_fields_set)]
    write_atomically(path, "\n".join([*lines, ""]).encode())


def _entries(table: BaseModel, chosen: set[str]) -> Iterator[str]:
    for name, field in type(table).model_fields.items():
        if name in TABLES:
            continue
        value = getattr(table, name)
        live = name in chosen and value is not None
        shown = _SHOWN_FOR_NONE.get(name, "") if value is None else value
        text = tomlkit.item(float(shown) if isinstance(shown, Decimal) else shown).as_string()
        yield f"\n# {field.description}{' Not set by default.' if value is None else ''}"
        yield f"{name} = {text}" if live else f"# {name} = {text}"
