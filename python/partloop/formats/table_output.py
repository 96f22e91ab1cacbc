"""Writing the label CSV, and the table of credits."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from itertools import chain

from partloop.data.labels import Annotation, Credit, LabelledPhoto, Labels
from partloop.formats.draft import UNNAMED
from partloop.formats.sheet import csv_bytes

_CORNERS = ("x1", "y1", "x2", "y2")
_CREDIT = ("author", "licence", "licence_url", "page")
_OPTIONAL = (
    "ignore",
    "width",
    "height",
    *_CREDIT,
    "path",
    "split",
    "model_labelled",
    "checked",
    "disputed",
    "categories",
)


def is_partial(photo: LabelledPhoto, categories: list[str]) -> bool:
    """Whether the lack of a box fails to mean "no such object" for some category."""
    return photo.checked is not None and any(photo.completeness(name) < 0.5 for name in categories)


def _text(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".")


def _is_disputed(annotation: Annotation) -> bool:
    return annotation.ignore and annotation.probability < 1


def document(labels: Labels, paths: Sequence[str]) -> bytes:
    """`paths` holds each photo's path, if its name does not lead to it."""
    ids = {name: str(index) for index, name in enumerate(labels.categories)}
    rows: list[dict[str, str]] = []
    for photo, path in zip(labels.photos, paths, strict=True):
        shared = {"image": photo.name, "path": path} if path else {"image": photo.name}
        if photo.width and photo.height:
            shared |= {"width": str(photo.width), "height": str(photo.height)}
        shared |= zip(_CREDIT, astuple(photo.credit), strict=True) if photo.credit else ()
        if photo.split or photo.model_labelled:
            shared |= {"split": photo.split or "", "model_labelled": "1" * photo.model_labelled}
        own = [_positive(item, ids) for item in photo.annotations if not _is_disputed(item)]
        own = own or [_negative(photo, ids)]
        if photo.checked is not None and is_partial(photo, labels.categories):
            probability = {name: round(float(value), 4) for name, value in photo.checked.items()}
            own[0]["checked"] = json.dumps(probability, ensure_ascii=False)
        if disputed := [
            [item.category, *(round(float(value), 4) for value in (*item.box, item.probability))]
            for item in filter(_is_disputed, photo.annotations)
        ]:
            own[0]["disputed"] = json.dumps(disputed, ensure_ascii=False)
        rows += (shared | row for row in own)
    named = () if labels.categories in ([], [""], [UNNAMED]) else ("category", "class_id")
    if named and rows and not {row.get("category") for row in rows}.issuperset(ids):
        # Categories with no row would lose their place, and the rest their ids.
        rows[0]["categories"] = json.dumps(labels.categories, ensure_ascii=False)
    present = set(chain.from_iterable(rows))
    used = (column for column in _OPTIONAL if column in present and any(row.get(column) for row in rows))
    columns = ["image", *_CORNERS, *named, "probability", *used]
    return csv_bytes(chain([columns], ([row.get(column, "") for column in columns] for row in rows)))


def _positive(annotation: Annotation, ids: dict[str, str]) -> dict[str, str]:
    x1, y1, x2, y2 = map(_text, annotation.box)
    row = {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "probability": _text(annotation.probability)}
    row["category"], row["class_id"] = annotation.category, ids[annotation.category]
    if annotation.ignore:
        row["ignore"] = "1"
    return row


def _negative(photo: LabelledPhoto, ids: dict[str, str]) -> dict[str, str]:
    checked = [name for name in (ids if photo.checked is None else photo.checked) if name in ids]
    row = {"probability": _text(min(map(photo.completeness, checked), default=1))}
    return row | {"category": checked[0], "class_id": ids[checked[0]]} if len(checked) == 1 else row


def credits_document(credits: Iterable[tuple[str, Credit]]) -> bytes:
    return csv_bytes([("image", *_CREDIT), *((name, *astuple(credit)) for name, credit in credits)])
