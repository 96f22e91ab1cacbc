"""What a format has no place for, as a JSON object that travels with the photo."""

from dataclasses import asdict, fields
from typing import Any

from partloop.data.labels import Credit, LabelledPhoto
from partloop.formats.draft import Entry
from partloop.formats.parsing import number
from partloop.formats.subsets import split_named


def describe(photo: LabelledPhoto, path: str = "") -> dict[str, Any]:
    """Only what differs from the usual. `path` leads to the photo if its name does not."""
    facts = {
        "model_labelled": photo.model_labelled,
        "split": photo.split,
        "credit": photo.credit and asdict(photo.credit),
        "path": path,
    }
    stated = {key: value for key, value in facts.items() if value}
    if photo.checked is not None:
        stated["checked"] = {
            name: round(float(probability), 4) for name, probability in photo.checked.items()
        }
    return stated


def restore(entry: Entry, facts: dict[str, Any]) -> None:
    """Undoes `describe`."""
    if not facts:
        return
    entry.model_labelled |= facts.get("model_labelled") is True
    entry.path_hint = str(facts.get("path") or entry.path_hint)
    if isinstance(facts.get("split"), str):
        entry.split = split_named(facts["split"])
    if isinstance(facts.get("checked"), dict):
        entry.checked = {name: number(probability) for name, probability in facts["checked"].items()}
    if isinstance(credit := facts.get("credit"), dict):
        entry.credit = Credit(*(str(credit.get(field.name, "")) for field in fields(Credit)))
