"""Which files an exported folder holds, in each format."""

import logging
from collections import defaultdict
from dataclasses import replace
from typing import Any

from partloop.data.labels import Labels
from partloop.formats import coco_output, cvat_output, label_studio_output, manifest, table_output, voc, yolo
from partloop.formats.folder import PhotoCopy
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.names import unique_stems
from partloop.formats.splitting import assign_splits
from partloop.formats.subsets import SPLITS

log = logging.getLogger(__name__)
_OWN_VALIDATION = {"train": 0.8, "val": 0.2}


class Layout:
    """Every file of an export by its place in the folder, and the manifest's record of each photo."""

    def __init__(self, labels: Labels, copies: dict[str, PhotoCopy], format: str, seed: int) -> None:
        self.files: dict[str, bytes | PhotoCopy] = {}
        self.records: dict[str, dict[str, Any]] = {}
        self._labels, self._seed = labels, seed
        self._stems = unique_stems([photo.name for photo in labels.photos])
        is_split = any(photo.split for photo in labels.photos)
        self._splits = [(photo.split or "train") if is_split else "" for photo in labels.photos]
        self._file_names, self._places = [], []
        for photo, stem, split in zip(labels.photos, self._stems, self._splits, strict=True):
            copy, original = copies.get(photo.name), name_parts(photo.name)[-1]
            file_name = stem + (copy.suffix if copy else original.removeprefix(stem_of(original)))
            folders = {"coco": (split,), "voc": ("JPEGImages",)}.get(format, ("images", split))
            place = _place(*folders, file_name)
            if copy:
                self.files[place] = copy
            # Without its photo, a label keeps the name that leads to it, if the format has a place for one.
            has_place = copy or format in ("voc", "yolo")
            self._file_names.append(file_name if has_place else photo.name)
            self._places.append(place if has_place else photo.name)
        writers = {"coco": self._coco, "voc": self._voc, "yolo": self._yolo, "cvat": self._cvat}
        writers.get(format, self._label_studio)()
        placed = zip(self._places, labels.photos, strict=True)
        if credits := [(place, photo.credit) for place, photo in placed if photo.credit]:
            self.files["credits.csv"] = table_output.credits_document(credits)

    def _members(self) -> dict[str, list[int]]:
        members = defaultdict(list)
        for index, split in enumerate(self._splits):
            members[split].append(index)
        return {split: members[split] for split in ("", *SPLITS) if split in members} or {"": []}

    def _coco(self) -> None:
        for split, members in self._members().items():
            # The folder's name gives the split, so each file can also be read alone.
            photos = [replace(self._labels.photos[index], split=None) for index in members]
            names = [self._file_names[index] for index in members]
            document = coco_output.document(replace(self._labels, photos=photos), names, [""] * len(names))
            self.files[_place(split, "annotations.json")] = document

    def _cvat(self) -> None:
        self.files["annotations.xml"] = cvat_output.document(
            self._labels, self._file_names, [""] * len(self._places)
        )

    def _label_studio(self) -> None:
        pairs = zip(self._places, self._file_names, strict=True)
        paths = ["" if place == name else place for place, name in pairs]
        self.files["label_config.xml"] = label_studio_output.config_document(self._labels.categories)
        self.files["tasks.json"] = label_studio_output.document(self._labels, self._file_names, paths)

    def _voc(self) -> None:
        for photo, stem, file_name in zip(self._labels.photos, self._stems, self._file_names, strict=True):
            self.files[f"Annotations/{stem}.xml"] = voc.document(photo, file_name)
            self.records[f"Annotations/{stem}.xml"] = manifest.record(photo, file_name, is_yolo=False)
        self.files["labels.txt"] = _lines(self._labels.categories)
        sets = {split: members for split, members in self._members().items() if split}
        sets["trainval"] = [index for index, split in enumerate(self._splits) if split != "test"]
        for name, members in sets.items():
            self.files[f"ImageSets/Main/{name}.txt"] = _lines([self._stems[index] for index in members])

    def _yolo(self) -> None:
        labels = self._labels
        ids = {name: index for index, name in enumerate(labels.categories)}
        for photo, stem, split, name in zip(
            labels.photos, self._stems, self._splits, self._file_names, strict=True
        ):
            place = _place("labels", split, f"{stem}.txt")
            self.files[place] = yolo.document(photo, ids)
            self.records[place] = manifest.record(photo, name, is_yolo=True)
        members = self._members()
        listed = {split: f"images/{split}" for split in members if split}
        if "val" not in members and (rest := members.get("train") or members.get("")):
            # Ultralytics does not train without a val split. Lists give it one without moving any file.
            photos = assign_splits([labels.photos[index] for index in rest], _OWN_VALIDATION, self._seed)
            for split in _OWN_VALIDATION:
                chosen = [index for index, photo in zip(rest, photos, strict=True) if photo.split == split]
                if chosen:
                    self.files[f"{split}.txt"] = _lines([f"./{self._places[index]}" for index in chosen])
                    listed[split] = f"{split}.txt"
            if "val" not in listed:
                log.warning("the photos are too few or too alike to hold any out, so data.yaml has no `val`")
        self.files["data.yaml"] = yolo.settings_document(labels.categories, listed)


def _place(*parts: str) -> str:
    return "/".join(filter(None, parts))


def _lines(items: list[str]) -> bytes:
    return "".join(f"{' '.join(item.splitlines())}\n" for item in items).encode(errors="replace")
