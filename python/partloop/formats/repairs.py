"""Mending boxes as people draw them, and keeping count for the user."""

from collections import defaultdict
from enum import Enum

from partloop.data.boxes import Box

_ROUNDING = 0.05
"""Pixels by which a box may overhang without it being worth a word."""


class Repair(Enum):
    CLIPPED = "clipped {n} {boxes} to the photo's edge"
    EMPTY = "dropped {n} {boxes} with no area"
    OUTSIDE = "dropped {n} {boxes} lying outside the photo"
    REPEATED = "dropped {n} repeated {boxes}"
    ENCLOSED = "read {n} rotated or outlined {shapes} as the upright box around each"
    NOT_A_BOX = "left out {n} {shapes} of a kind that gives no box, such as a point, a line or a brush mask"
    NOT_NEGATIVE = "left out {n} {photos} whose shapes gave no box, as they may hold an object"
    ORPHAN = "dropped {n} {boxes} on images that the file does not list"
    UNLABELLED = "left out {n} {photos} that nobody has labelled"
    REJECTED = "left out {n} rejected, skipped or blank {answers}"
    REPLACED = "replaced {n} {answers} with the same person's later one"
    POOLED = "kept every annotator's boxes on {n} {photos}; `partloop merge` makes one label of them"
    LATEST = "used only the last annotator's boxes on {n} {photos}; `partloop merge` uses everyone's"
    TURNED = "turned the boxes of {n} {photos} upright, as they were drawn without the EXIF orientation"
    SCALED = "scaled the boxes of {n} {photos} whose file is a resized copy"
    OTHER_SIZE = (
        "kept the boxes of {n} {photos} whose file is not of the size that the labels state; check them"
    )
    RESPELT = "read {n} category {names} in the letter case first used"
    NOT_DATA = "passed over {n} {rows} holding no label"
    NO_LABEL_FILE = "left out {n} {photos} with no label file; an empty file marks a photo with no object"
    BACKGROUND = "took {n} {photos} with no label file to hold no object, as Ultralytics does"
    NO_CLASS_NAMES = "found no data.yaml, classes.txt or obj.names, so the classes are named by their ids"
    NO_NAME = "left out {n} {boxes} with no name"
    NO_SPLIT = "did not find {n} listed {splits}"
    UNKNOWN_SPLIT = "gave no split to {n} {rows} naming one that is not train, val or test"
    UNLISTED = "passed over {n} label {files} that no split lists"
    TRACK_ID = "took the whole number after {n} {boxes} for a track id"
    NO_PROBABILITY = "gave a probability of 1 to {n} {boxes} whose score is not a probability"
    OTHER_SUFFIX = "found {n} {photos} under another suffix than the labels give"
    JOINED = "read {n} sets of labels as one; name one of them to read it alone"
    OTHER_FORMAT = "passed over {n} {files} in another format; name such a file to read it"
    OTHER_FILE = "passed over {n} {files} holding no labels"


_NOUNS = {f"{noun}s": noun for noun in ("shape", "photo", "answer", "name", "row", "file", "split")}
_NOUNS["boxes"] = "box"


def counted(count: int, noun: str) -> str:
    """As in "1 box" and "2 boxes"."""
    plural = f"{noun}es" if noun.endswith("x") else f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count} {noun if count == 1 else plural}"


def some(names: list[str]) -> str:
    """The first few of many names."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5} more" if len(distinct) > 5 else "")


class Repairs:
    def __init__(self) -> None:
        self._places: dict[Repair, list[str]] = defaultdict(list)

    def add(self, repair: Repair, where: str) -> None:
        self._places[repair].append(where)

    def notes(self) -> list[str]:
        notes = []
        for repair, places in self._places.items():
            nouns = {plural: one if len(places) == 1 else plural for plural, one in _NOUNS.items()}
            notes.append(f"{repair.value.format(n=len(places), **nouns)} ({some(places)})")
        return notes

    def tidy(self, box: Box, size: tuple[int, int] | None, where: str) -> Box | None:
        """`box` with its corners in order and inside the photo, or None if nothing is left of it."""
        x1, y1, x2, y2 = box
        if 0 <= x1 < x2 and 0 <= y1 < y2 and (size is None or (x2 <= size[0] and y2 <= size[1])):
            return box
        if x1 > x2:
            x1, x2 = x2, x1
        if y1 > y2:
            y1, y2 = y2, y1
        if x1 == x2 or y1 == y2:
            self.add(Repair.EMPTY, where)
            return None
        width, height = size or (x2, y2)
        overhang = max(-x1, -y1, x2 - width, y2 - height)
        if overhang > 0:
            x1, y1, x2, y2 = max(0.0, x1), max(0.0, y1), min(x2, float(width)), min(y2, float(height))
            if x1 >= x2 or y1 >= y2:
                self.add(Repair.OUTSIDE, where)
                return None
            if overhang > _ROUNDING:
                self.add(Repair.CLIPPED, where)
        return x1, y1, x2, y2
