"""CVAT XML 1.1, for images and for video."""

import re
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
        home = path.parent
        for image in root.iterfind("image"):
            place.at = f"image {image.get('name') or image.get('id')}"
            size = size_of(image.get("width"), image.get("height"))
            subset = image.get("subset") or root.findtext("meta/*/subset") or ""
            entry = draft.photo(image.attrib["name"], home, subset, size)
            entry.split = split_named(subset)
            extras.restore(entry, parse_json(image.get("partloop", "{}"), path))
            for shape in image:
                _add(shape, shape.get("label", ""), entry, draft)
        if root.find("image") is None:
            place.at = "meta"
            tasks = root.findall("meta/project/tasks/task") or root.findall("meta/task") + root.findall(
                "meta/job"
            )
            videos, first = {}, 0
            for task in tasks or [Element("task")]:
                # A project numbers the frames of its tasks one after another.
                videos[task.findtext("id")] = _Video(task, root, first, len(tasks) > 1, home, draft)
                first += int(task.findtext("size") or 0)
            for track in root.iterfind("track"):
                place.at = f"track {track.get('id')}"
                video = videos[track.attrib["task_id"]] if len(videos) > 1 else next(iter(videos.values()))
                video.add_track(track)
        elif root.find("track") is not None:
            raise ValueError("it mixes images with tracks; export it again as CVAT for images")


class _Video:
    """The frames of one task. Those that no track touches hold no object."""

    def __init__(
        self, task: Element, root: Element, first: int, shared: bool, home: Path, draft: Draft
    ) -> None:
        self._home, self._draft, self._first = home, draft, first
        self._folder = f"{task.findtext('name') or task.findtext('id')}/" if shared else ""
        self._subset = task.findtext("subset") or ""
        sides = task if task.find("original_size") is not None else root
        self._size = size_of(*(sides.findtext(f".//original_size/{side}") for side in ("width", "height")))
        step = re.search(r"step=(\d+)", task.findtext("frame_filter") or "")
        self._step = int(step[1]) if step else 1
        start = int(task.findtext("start_frame") or 0)
        stop = int(task.findtext("stop_frame") or start + (int(task.findtext("size") or 0) - 1) * self._step)
        for frame in self._frames(start, stop + 1):
            self._entry(frame)

    def _frames(self, start: int, stop: int) -> range:
        if (stop - start) // self._step > MAX_FRAMES:
            raise ValueError(f"it has more than the limit of {MAX_FRAMES:,} frames")
        return range(start, stop, self._step)

    def _entry(self, frame: int) -> Entry:
        entry = self._draft.photo(f"{self._folder}frame_{frame:06}", self._home, self._subset, self._size)
        entry.name_is_stem, entry.split = True, split_named(self._subset)
        return entry

    def add_track(self, track: Element) -> None:
        label = track.get("label", "")
        shapes = sorted(
            ((int(shape.attrib["frame"]) - self._first, shape) for shape in track), key=lambda p: p[0]
        )
        for frame, shape in shapes:
            if not is_true(shape.get("outside")):
                _add(shape, label, self._entry(frame), self._draft)
        # CVAT exports every frame, but other programs write only keyframes, between which it interpolates.
        for (start, before), (stop, after) in pairwise(shapes):
            between = self._frames(start + self._step, stop)
            if between and not is_true(before.get("outside")) and (first := _box(before)):
                last = _box(after) or first
                for frame in between:
                    share = (frame - start) / (stop - start)
                    x1, y1, x2, y2 = (a + share * (b - a) for a, b in zip(first, last, strict=True))
                    self._entry(frame).add(label, (x1, y1, x2, y2))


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
