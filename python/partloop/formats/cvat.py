"""CVAT XML 1.1, for images and for video."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

from partloop.data.boxes import Box
from partloop.formats import extras, geometry
from partloop.formats.draft import Draft, Entry
from partloop.formats.parsing import IGNORE_FLAGS, is_true, number, parse_json, reading, size_of
from partloop.formats.repairs import Repair
from partloop.formats.subsets import split_named

MAX_FRAMES = 1_000_000


def read(root: Element, path: Path, draft: Draft) -> None:
    with reading(path) as place:
        labels = root.iterfind("meta/*/labels/label")
        draft.declare([label.findtext("name", "") for label in labels if label.findtext("type") != "tag"])
        home, by_id = path.parent, {}
        task_subset = root.findtext("meta/*/subset") or ""
        for image in root.iterfind("image"):
            place.at = f"image {image.get('name') or image.get('id')}"
            size = size_of(image.get("width"), image.get("height"))
            subset = image.get("subset") or task_subset
            entry = by_id[image.get("id")] = draft.photo(image.attrib["name"], home, subset, size)
            entry.split = split_named(subset)
            if facts := image.get("partloop"):
                extras.restore(entry, parse_json(facts, path))
            for shape in image:
                _add(shape, shape.get("label", ""), entry, draft)
        place.at = "meta"
        videos = {} if by_id else _videos(root, home, draft)
        for track in root.iterfind("track"):
            place.at = f"track {track.get('id')}"
            if by_id:
                _add_track(track, lambda frame: by_id[str(frame)], 1, draft)
            else:
                video = videos[track.attrib["task_id"]] if len(videos) > 1 else next(iter(videos.values()))
                _add_track(track, video.frame, video.step, draft)


class _Video:
    """The frames of one task. Those that no track touches hold no object."""

    def __init__(self, task: Element, root: Element, offset: int, home: Path, draft: Draft) -> None:
        self._home, self._draft = home, draft
        self._subset = task.findtext("subset") or ""
        sides = task if task.find("original_size") is not None else root
        self._size = size_of(*(sides.findtext(f".//original_size/{side}") for side in ("width", "height")))
        step = re.search(r"step=(\d+)", task.findtext("frame_filter") or "")
        self.step = int(step[1]) if step else 1
        start, count = (int(task.findtext(tag) or 0) for tag in ("start_frame", "size"))
        self.end = offset + start + count * self.step
        stop = offset + int(last) + 1 if (last := task.findtext("stop_frame")) else self.end
        for frame in _frames(offset + start, stop, self.step):
            self.frame(frame)

    def frame(self, frame: int) -> Entry:
        entry = self._draft.photo(f"frame_{frame:06}", self._home, self._subset, self._size)
        entry.name_is_stem, entry.split = True, split_named(self._subset)
        return entry


def _videos(root: Element, home: Path, draft: Draft) -> dict[str | None, _Video]:
    """By task id. A project numbers the frames of a subset's tasks one after another."""
    tasks = root.findall("meta/project/tasks/task") or root.findall("meta/job") or root.findall("meta/task")
    videos, ends = {}, dict[str | None, int]()
    for task in tasks or [Element("task")]:
        subset = task.findtext("subset")
        video = videos[task.findtext("id")] = _Video(task, root, ends.get(subset, 0), home, draft)
        ends[subset] = video.end
    return videos


def _frames(start: int, stop: int, step: int) -> range:
    if (stop - start) // step > MAX_FRAMES:
        raise ValueError(f"it has more than the limit of {MAX_FRAMES:,} frames")
    return range(start, stop, step)


def _add_track(track: Element, entry_of: Callable[[int], Entry], step: int, draft: Draft) -> None:
    label = track.get("label", "")
    shapes = sorted(((int(shape.attrib["frame"]), shape) for shape in track), key=lambda pair: pair[0])
    for frame, shape in shapes:
        if not is_true(shape.get("outside")):
            _add(shape, label, entry_of(frame), draft)
    # CVAT exports every frame, but other programs write only keyframes, between which it interpolates.
    for (start, before), (stop, after) in pairwise(shapes):
        between = _frames(start + step, stop, step)
        if between and not is_true(before.get("outside")) and (first := _box(before)):
            last = _box(after) or first
            for frame in between:
                share = (frame - start) / (stop - start)
                x1, y1, x2, y2 = (a + share * (b - a) for a, b in zip(first, last, strict=True))
                entry_of(frame).add(label, (x1, y1, x2, y2))


def _box(shape: Element) -> Box | None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.attrib[key]) for key in keys]

    angle = number(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            box = geometry.around(numbers("xtl", "ytl", "xbr", "ybr"))
            return geometry.rotated(box, angle) if angle else box
        case "polygon":
            return geometry.around(list(map(number, shape.attrib["points"].replace(";", ",").split(","))))
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return geometry.ellipse(x, y, across, down, angle)
        case "mask":
            return geometry.from_corner(*numbers("left", "top", "width", "height"))
    return None


def _add(shape: Element, label: str, entry: Entry, draft: Draft) -> None:
    if (box := _box(shape)) is None:
        if shape.tag != "tag":
            entry.unread.append(label)
        return
    if shape.tag != "box" or number(shape.get("rotation") or 0):
        draft.repairs.add(Repair.ENCLOSED, entry.name)
    attributes = {item.get("name"): item.text for item in shape}
    ignore = any(is_true(attributes[name]) for name in IGNORE_FLAGS if name in attributes)
    entry.add(label, box, number(attributes.get("probability") or 1), ignore)
