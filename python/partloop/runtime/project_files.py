"""How the stages below the loop know a project's folder."""

from pathlib import Path

SETTINGS_FILE, MODEL_FILE = "partloop.toml", "model.partloop"


def is_project(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file()
