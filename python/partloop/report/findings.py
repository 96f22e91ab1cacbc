"""The page of `partloop check`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from partloop.data.findings import LIKELY, Fault, Finding
from partloop.data.labels import LabelledPhoto, Labels
from partloop.report.html import render
from partloop.report.pictures import Mark, Picture, percent, with_thumbnails

SHOWN = 200
TITLES = {
    Fault.MISSING: "Missing box",
    Fault.WRONG_CLASS: "Wrong class",
    Fault.LOOSE: "Loose box",
    Fault.ON_NOTHING: "Box on nothing",
    Fault.NEAR_COPY: "Near copy",
}


def findings_page(source: str, labels: Labels, findings: Sequence[Finding], notes: Sequence[str]) -> bytes:
    """Pictures of the first `SHOWN` findings. `source` names the labels."""
    photos = {photo.name: photo for photo in labels.photos}
    likely = Counter(finding.kind for finding in findings if finding.probability >= LIKELY)
    every = Counter(finding.kind for finding in findings)
    boxes = sum(not item.ignore for photo in labels.photos for item in photo.annotations)
    return render(
        "findings.html",
        title="Label check",
        facts={"Labels": source, "Photos": f"{len(photos):,}", "Boxes": f"{boxes:,}"},
        notes=notes,
        counts={title: (likely[kind], every[kind] - likely[kind]) for kind, title in TITLES.items()},
        left_out=max(len(findings) - SHOWN, 0),
        pictures=list(
            with_thumbnails(one for finding in findings[:SHOWN] for one in _pictures(finding, photos))
        ),
    )


def _pictures(finding: Finding, photos: Mapping[str, LabelledPhoto]) -> Iterator[Picture]:
    photo, marks = photos[finding.image], []
    if not finding.copy_of:
        marks = [Mark(item.box, "other") for item in photo.annotations if item.box != finding.box]
        if finding.kind is not Fault.MISSING:
            marks.append(Mark(finding.box, "found"))
        if finding.fix and finding.kind is not Fault.WRONG_CLASS:
            marks.append(Mark(finding.fix.box, "proposed"))
    yield Picture(photo, marks, TITLES[finding.kind], percent(finding.probability), [(finding.advice, 0)])
    if finding.copy_of:
        other = photos[finding.copy_of]
        yield Picture(other, [], "The photo that it resembles", f"in {other.split}", [])
