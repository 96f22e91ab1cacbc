"""What `info` and `train` print about a model."""

import unicodedata
from typing import Any

_SCORES = {"precision": "precision", "recall": "recall", "f": "F", "ap": "AP", "ap50": "AP50", "ap75": "AP75"}
_SIZES = "It looks for objects of the sizes learnt, and for any above that share of the photo's side."
AGREEMENT = "Some labels are a model's, so the cross-validated scores show agreement with it, not accuracy."


def describe(info: dict[str, Any]) -> list[str]:
    """Lines of text, from `Model.info`."""
    lines = [f"Features: {info['features']}"]
    if network := info["network"]:
        lines.append(f"Network: {network['name']}")
        lines.append(f"Its licence: {network['licence'] or 'unknown; ask whoever published it'}")
        lines.append(f"Resolution: {' and '.join(f'{count:,}' for count in network['patches'])} patches")
    else:
        lines.append("Network: none")
    if info["rescored"]:
        lines.append("The categories rescore one another by context, which the scores below leave out.")

    categories = info["categories"]
    rows = [["", "id", "confidence", "threshold", "photos", "boxes", "sizes learnt", "smallest share"]]
    for name, about in categories.items():
        trained_on, sizes = about["trained_on"] or {}, about["sizes"]
        rows.append(
            [
                name,
                str(about["class_id"]),
                _number(about["confidence"], ".3f"),
                _number(about["threshold"], ".2f"),
                *(_number(trained_on.get(key), ",") for key in ("photos", "boxes")),
                f"{sizes['min_pixels']:.0f}-{sizes['max_pixels']:.0f} px" if sizes["min_pixels"] else "-",
                _number(sizes["smallest_share"], ".1%"),
            ]
        )
    lines += ["", *_table(rows), _SIZES, ""]
    if not info["cross_validated"]:
        return [*lines, "The file records no cross-validated scores."]
    rows = [["", *_SCORES.values()]]
    for name, about in [*categories.items(), ("mean", info)]:
        rows.append([name, *(_number((about["cross_validated"] or {}).get(key), ".3f") for key in _SCORES)])
    return [*lines, "Cross-validated on the training photos:", *_table(rows)]


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _table(rows: list[list[str]]) -> list[str]:
    """The first column is aligned to the left, and the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name + " " * (widths[0] - _width(name)), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]


def _width(text: str) -> int:
    """In a terminal's columns, of which a Chinese, Japanese or Korean character takes two."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
