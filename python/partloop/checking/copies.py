"""Photos that have a near copy in a held-out split, which makes that split's scores too good."""

from collections.abc import Mapping, Sequence

from partloop.data.findings import Fault, Finding
from partloop.data.labels import LabelledPhoto
from partloop.duplicates import DuplicateIndex

_HELD_OUT_FIRST = "test", "val", None
# Fixed figures, not estimates. A difference in one spot may be a caption, or an object that moved.
_ALIKE_ALL_OVER, _UNLIKE_IN_A_SPOT = 0.99, 0.7


def find_copies(photos: Sequence[LabelledPhoto], fingerprints: Mapping[str, str]) -> list[Finding]:
    """The training photos that resemble one in val or test, and those in val that resemble one in test."""
    indices = {_ALIKE_ALL_OVER: DuplicateIndex[str](True), _UNLIKE_IN_A_SPOT: DuplicateIndex[str](False)}
    findings = []
    for split in _HELD_OUT_FIRST if len({photo.split for photo in photos}) > 1 else ():
        some = [photo for photo in photos if (None if photo.split == "train" else photo.split) == split]
        for photo in some:
            for probability, index in indices.items():
                if other := index.find(fingerprints[photo.name]):
                    whole = 0.0, 0.0, float(photo.width or 0), float(photo.height or 0)
                    findings.append(Finding(photo.name, Fault.NEAR_COPY, whole, probability, copy_of=other))
                    break
        for photo in some if split else ():
            for index in indices.values():
                index.add(fingerprints[photo.name], photo.name)
    return findings
