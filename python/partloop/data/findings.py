"""Likely faults in labels, and their fixes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, LabelledPhoto, Labels

LIKELY = 0.5
"""From this probability on, a finding is counted in summaries and leads a review."""


class Fault(StrEnum):
    MISSING = "missing"
    WRONG_CLASS = "wrong_class"
    LOOSE = "loose"
    ON_NOTHING = "on_nothing"
    NEAR_COPY = "near_copy"


@dataclass(frozen=True, slots=True)
class Finding:
    image: str
    """The photo's name."""
    kind: Fault
    box: Box
    """The label's box. For a missing label, the box to add; for a near copy, the whole photo."""
    probability: float
    """That the label is at fault, in this way or another."""
    category: str | None = None
    """That of `box`. A near copy has none."""
    fix: Annotation | None = None
    """The label to add, or to put in this one's place. None: remove the label, or the near copy."""
    copy_of: str | None = None
    """The held-out photo that a near copy resembles."""

    @property
    def advice(self) -> str:
        """The fix, in words."""
        return {
            Fault.MISSING: f"add a box of {self.category}",
            Fault.WRONG_CLASS: f"change {self.category} to {self.fix and self.fix.category}",
            Fault.LOOSE: f"move the edges of the box of {self.category}",
            Fault.ON_NOTHING: f"remove the box of {self.category}",
            Fault.NEAR_COPY: f"remove this copy of {self.copy_of}",
        }[self.kind]


def apply_fix(photo: LabelledPhoto, finding: Finding) -> LabelledPhoto | None:
    """A copy of the finding's photo with the fix made, or None if the fix removes the photo.

    A fix that was already made, or whose label has since changed, does nothing.
    """
    if finding.kind is Fault.NEAR_COPY:
        return None
    annotations, new = list(photo.annotations), [finding.fix] if finding.fix else []
    wanted = finding.category, finding.box
    rows = [row for row, item in enumerate(annotations) if (item.category, tuple(item.box)) == wanted]
    if finding.kind is Fault.MISSING:
        annotations += [] if rows else new
    elif rows:
        annotations[rows[0] : rows[0] + 1] = new
    return replace(photo, annotations=annotations)


def apply_fixes(labels: Labels, findings: Iterable[Finding]) -> Labels:
    """A copy of `labels` with each finding's fix made. Findings about other photos are passed over."""
    photos: dict[str, LabelledPhoto | None] = {photo.name: photo for photo in labels.photos}
    for finding in findings:
        if photo := photos.get(finding.image):
            photos[finding.image] = apply_fix(photo, finding)
    return replace(labels, photos=[photo for photo in photos.values() if photo])
