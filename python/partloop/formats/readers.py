"""Reading a label file, a folder of them or a ZIP, as one labelled set."""

import logging
import os
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from partloop.data.labels import Labels
from partloop.errors import PartloopError
from partloop.formats import archive, manifest, voc, yolo, yolo_layout
from partloop.formats.class_lists import class_lists
from partloop.formats.draft import Draft, LabelFile
from partloop.formats.locate import photo_folder
from partloop.formats.recognise import KINDS, NotLabelsError, SecondaryError, read_file
from partloop.formats.repairs import Repair, counted, some
from partloop.formats.subsets import Purpose, choose_splits, split_named, split_of_path, totals
from partloop.photos import walk
from partloop.runtime.files import PathLike
from partloop.runtime.progress import progress
from partloop.runtime.project_files import is_project

log = logging.getLogger(__name__)

_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".tsv", ".txt")
_COMPANIONS = ("credits.csv", "label_config.xml", "notes.json")
"""Files that exports are known to hold beside their labels."""
_FILE_A_PHOTO = ("Pascal VOC", "LabelMe")


def read_labels(
    path: PathLike,
    *,
    images: PathLike | None = None,
    every_annotator: bool = False,
    ids: PathLike | None = None,
) -> LabelFile:
    """Reads a label file, folder or ZIP of any known format, with all of its splits.

    images: the photos' folder. By default they are looked for around the labels.
    every_annotator: where several people labelled a photo, keep everyone's boxes and not only the last's.
    ids: for COCO results, the COCO labels whose ids they use.

    A photo that is not found has no `path`. Show the result's `notes` to the user: they name all that was
    mended or left out. Raises PartloopError for a file that is damaged, ambiguous or not labels.
    """
    source, folder = Path(path), photo_folder(images)
    if not source.exists():
        raise PartloopError(f"{path} does not exist")
    if is_project(source):
        raise PartloopError(
            f"{source} is a project, not labels; `partloop export {source} labels.json` writes its labels"
        )
    draft = Draft(every_annotator, None if ids is None else read_labels(ids, images=images))
    if source.suffix.lower() != ".zip" or source.is_dir():
        return _read(source, folder, draft)
    unpacked = archive.unpack(source)
    draft.last_resort = source.parent
    try:
        labels = _read(unpacked, folder, draft)
    except PartloopError as error:
        raise PartloopError(str(error).replace(str(unpacked), str(source))) from error
    labels.notes = [note.replace(str(unpacked), str(source)) for note in labels.notes]
    return labels


def as_labels(
    labels: Labels | PathLike,
    images: PathLike | None = None,
    *,
    every_annotator: bool = False,
    purpose: Purpose | None = None,
    subsets: Collection[str] | None = None,
    ids: PathLike | None = None,
) -> Labels:
    """Labels as they are, or else read from their path, with the notes and a line of totals logged.

    purpose: "train" leaves out the val and test splits. "test" takes test, or else val, or else everything.
    subsets: the splits to take instead, or ["all"].

    The other parameters and the errors are those of `read_labels`.
    """
    if isinstance(labels, str | os.PathLike):
        source = labels
        labels = read_labels(source, images=images, every_annotator=every_annotator, ids=ids)
        for note in labels.notes:
            log.warning("%s", note)
        missing = [photo.name for photo in labels.photos if photo.path is None]
        if 0 < len(missing) < len(labels.photos):
            log.warning("did not find %s (%s)", counted(len(missing), "photo"), some(missing))
        log.info("Read %s: %s", source, totals(labels))
    elif not isinstance(labels, Labels):
        raise PartloopError(f"labels must be a path or what read_labels gives, not {type(labels).__name__}")
    chosen, notes = choose_splits(labels, purpose, subsets)
    for note in notes:
        log.warning("%s", note)
    return chosen


def _read(source: Path, images: Path | None, draft: Draft) -> LabelFile:
    manifest.refuse_unfinished(source)
    if source.is_dir():
        _read_folder(source, draft)
    elif voc.is_image_set(source):
        for file in voc.image_set(source):
            if file.is_file():
                read_file(file, draft)
            else:
                draft.repairs.add(Repair.NO_LABEL_FILE, file.stem)
    elif not yolo.read_named(source, draft):
        read_file(source, draft)
    _order_classes(source, draft)
    manifest.restore(draft)
    return draft.finish(source, images)


def _read_folder(root: Path, draft: Draft) -> None:
    texts, others = _candidates(root)
    kinds: dict[str, list[Path]] = {}
    image_sets = list(filter(voc.is_image_set, texts)) if others else []
    if files := yolo_layout.label_files(sorted(set(texts).difference(image_sets)) if image_sets else texts):
        kinds["YOLO"] = files
    deferred = _read_files(others, root, draft, kinds, secondary=False)
    if not kinds:
        deferred = _read_files(deferred, root, draft, kinds, secondary=True)
    for path in deferred:
        draft.repairs.add(Repair.OTHER_FORMAT, path.name)
    if not kinds and "images" in root.absolute().parts[-2:]:  # This is how data.yaml names a split.
        kinds["YOLO"] = yolo_layout.label_files_below(yolo_layout.mirrored(root.absolute()))
    if not any(kinds.values()):
        raise PartloopError(f"found no labels in {root}; partloop reads {KINDS}")
    ((kind, paths),) = kinds.items()
    if kind == "YOLO":
        yolo.read_folder(paths, root, draft)
    elif kind in _FILE_A_PHOTO:
        draft.one_file_per_photo = True
        voc.apply_image_sets(image_sets, draft)
    parts = dict.fromkeys(path.parent for path in paths) if kind in ("YOLO", *_FILE_A_PHOTO) else paths
    if len(parts) > 1 and not all(entry.split or entry.folder_split for entry in draft.entries.values()):
        for part in parts:
            draft.repairs.add(Repair.JOINED, os.path.relpath(part, root))


def _read_files(
    paths: list[Path], root: Path, draft: Draft, kinds: dict[str, list[Path]], *, secondary: bool
) -> list[Path]:
    """Adds each file to `kinds` under its format, and returns those that `secondary` ruled out."""
    splits = {
        folder: split_of_path(folder.relative_to(root).parts) for folder in {path.parent for path in paths}
    }
    deferred = []
    for path in progress(paths, title="Reading", unit="file"):
        before, draft.folder_split = len(draft.entries), splits[path.parent]
        try:
            kinds.setdefault(read_file(path, draft, secondary), []).append(path)
        except SecondaryError:
            deferred.append(path)
        except NotLabelsError:
            draft.repairs.add(Repair.OTHER_FILE, path.name)
        if len(kinds) > 1:
            examples = " and ".join(f"{kind} ({files[0]})" for kind, files in kinds.items())
            raise PartloopError(f"{root} holds both {examples}; name the file or folder to read")
        for entry in islice(reversed(draft.entries.values()), len(draft.entries) - before):
            # A file of one photo's labels is named for that photo, and not for a split.
            if not (entry.label_file or entry.name.startswith(f"{path.stem}.")):
                entry.folder_split = split_named(path.stem) or entry.folder_split
    draft.folder_split = None
    return deferred


def _candidates(root: Path) -> tuple[list[Path], list[Path]]:
    """The .txt files below `root`, and the other files that may hold labels."""
    texts, others = [], []
    for folder, names in walk(root):
        if folder != root and manifest.is_export(folder):
            manifest.refuse_unfinished(folder)
        # COCO's own download keeps captions, keypoints and unlabelled photos beside the boxes.
        if any(name.startswith("instances_") for name in names):
            names = [
                name
                for name in names
                if not name.startswith(("captions_", "person_keypoints_", "image_info_"))
            ]
        for name in names:
            if (suffix := name[name.rfind(".") :].lower()) == ".txt":
                texts.append(folder / name)
            elif suffix in _SUFFIXES and not (name in _COMPANIONS and not _has_photo(name, names)):
                others.append(folder / name)
    return texts, others


def _has_photo(name: str, names: list[str]) -> bool:
    """`notes.json` beside `notes.jpg` is that photo's labels."""
    return sum(other.startswith(name.rpartition(".")[0] + ".") for other in names) > 1


def _order_classes(source: Path, draft: Draft) -> None:
    """VOC and LabelMe have no class ids: they come from a list of classes, or else from the alphabet."""
    entries = list(draft.entries.values())
    if entries and entries[0].label_file and entries[0].label_file.suffix.lower() != ".txt":
        used = {annotation.category for entry in entries for annotation in entry.annotations}
        lists = class_lists(entries[0].home, source if source.is_dir() else source.parent)
        names = next((names for _, names in lists if used.intersection(names) or not used), [])
        draft.declare([name for name in names if name in used or name not in ("__ignore__", "_background_")])
        draft.declare(sorted(used))
