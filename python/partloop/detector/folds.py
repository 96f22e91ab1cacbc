"""Which photos must share a cross-validation fold."""

from collections.abc import Sequence

from partloop.data.frames import clip_of
from partloop.data.labels import LabelledPhoto

_STRETCHES = 4


def fold_groups(photos: Sequence[LabelledPhoto], category: str) -> list[int]:
    """For each photo, the number of its group, from 1; or 0 if it has none.

    If one clip has all the boxes, nothing could be held out, so it is cut into stretches of time.
    """
    numbers: dict[str | None, int] = {None: 0}
    groups = [numbers.setdefault(photo.group, len(numbers)) for photo in photos]
    if clip := only_clip(photos, category):
        frames = sorted((one.name, index) for index, one in enumerate(photos) if clip_of(one.name) == clip)
        total, seen = sum(_has_box(photos[index], category) for _, index in frames), 0
        for _, index in frames:
            groups[index] = len(numbers) + min(_STRETCHES * seen // total, _STRETCHES - 1)
            seen += _has_box(photos[index], category)
    return groups


def only_clip(photos: Sequence[LabelledPhoto], category: str) -> str | None:
    """The clip whose frames have all of the category's boxes, if there is one."""
    clips = {clip_of(photo.name) for photo in photos if _has_box(photo, category)}
    return clips.pop() if len(clips) == 1 else None


def _has_box(photo: LabelledPhoto, category: str) -> bool:
    return any(not item.ignore for item in photo.objects(category))
