"""partloop.toml: every setting with its meaning, and the defaults as comments."""

import tomllib
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel

from partloop.errors import PartloopError
from partloop.files import write_atomically
from partloop.loop.settings import TABLES, About, Settings, checked_settings

_HEADER = (
    "# This project's settings. To change a default, delete the # before it. `partloop run` checks them."
)
_SHOWN_FOR_NONE = {"budget": 10.0, "max_answers": 200}


def read_settings(path: Path) -> Settings:
    choices = read_choices(path)
    try:
        return checked_settings(choices)
    except PartloopError as error:
        raise PartloopError(f"{path}: {error}") from error


def read_choices(path: Path) -> dict[str, Any]:
    """What the file sets, unchecked and without the defaults."""
    try:
        return _respelt(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise PartloopError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        advice = "Text needs straight quotes, and a path with backslashes single ones"
        raise PartloopError(f"{path} is not valid TOML: {error}. {advice}") from error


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
        path, home = (old / Path(text).expanduser()).absolute(), new.absolute()
        path = path.resolve() if ".." in path.parts else path
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    settings, paths = checked_settings(chosen), {}
    for name in {"source", "crowd"} & chosen.keys():
        kind, _, path = getattr(settings, name).partition(":")
        paths[name] = f"{kind}:{moved(path)}" if path else kind
    if settings.test:
        paths["test"] = moved(settings.test)
    if settings.backbone and (old / Path(settings.backbone).expanduser()).exists():
        paths["backbone"] = moved(settings.backbone)
    return {**chosen, **paths}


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
