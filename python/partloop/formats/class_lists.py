"""The files beside YOLO and VOC labels that name the classes, in the order of their ids."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from partloop.errors import PartloopError
from partloop.formats.parsing import read_bytes, read_text, reading

MAX_CLASSES = 100_000
_MAX_YAML_BYTES = 2 << 20
_USUAL = (
    "data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names", "_darknet.labels", "labels.txt",
    "labelmap.txt", "class_names.txt", "predefined_classes.txt",
)  # fmt: skip


def is_class_list(name: str) -> bool:
    return name.lower() in _USUAL or name.lower().endswith((".names", ".yaml", ".yml"))


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> dict[str, Any]:
    """Every value is text, so that classes named `no` or `007` keep their names."""
    if len(text) > _MAX_YAML_BYTES:
        raise PartloopError(f"{path} is larger than the limit of {_MAX_YAML_BYTES >> 20} MB")
    try:
        settings = yaml.load(text.expandtabs(2), yaml.BaseLoader)
    except RecursionError as error:
        raise PartloopError(f"{path}: the YAML is nested too deeply") from error
    except yaml.YAMLError as error:
        raise PartloopError(f"{path}: not valid YAML: {error}") from error
    return settings if isinstance(settings, dict) else {}


def read_classes(path: Path) -> list[str]:
    if is_yaml(path):
        return read_names(read_yaml(path), path)
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if lines and lines[0].startswith("# label:color"):  # CVAT's labelmap.txt
        return [name for line in lines[1:] if (name := line.split(":")[0]) != "background"]
    return lines


def read_names(settings: dict[str, Any], path: Path) -> list[str]:
    """The classes under the key `names`, in the order of their ids."""
    with reading(path):
        names = settings.get("names") or []
        if isinstance(names, dict):
            by_id = {int(key): name for key, name in names.items()}
            if max(by_id) >= MAX_CLASSES:
                raise ValueError(f"a class id is over the limit of {MAX_CLASSES:,}")
            names = [by_id.get(index, str(index)) for index in range(max(by_id) + 1)]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError("`names` must be a list of class names, or a map from ids to names")
        return names


def class_lists(folder: Path, root: Path) -> Iterator[tuple[Path, list[str]]]:
    """The lists of classes around the labels in `folder`, nearest first. The user named `root`."""
    folder, root = folder.absolute(), root.absolute()
    levels = [folder, *folder.parents]
    reach = max(1, len(folder.parts) - len(root.parts))
    for depth, level in enumerate(levels[:2]):
        if level.name.lower() == "labels":  # data/labels/train and data/train/labels
            reach = max(reach, 2, depth + 1)
    for level in levels[: reach + 1]:
        try:
            paths = [path for path in level.iterdir() if is_class_list(path.name) and path.name[0] != "."]
        except OSError:
            continue
        for path in sorted(paths, key=lambda path: (_rank(path), path)):
            usual = _rank(path) < len(_USUAL) or path.suffix == ".names"
            if (
                path.is_file()
                and (usual or re.search(rb"(?m)^names *:", read_bytes(path)))
                and (names := read_classes(path))
            ):
                yield path, names


def _rank(path: Path) -> int:
    return _USUAL.index(path.name.lower()) if path.name.lower() in _USUAL else len(_USUAL)
