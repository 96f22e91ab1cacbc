"""Writing a project's labels for other tools."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from partloop.data.labels import Labels
from partloop.errors import PartloopError
from partloop.formats import format_for, write_labels
from partloop.project.folder import ProjectFolder
from partloop.project.inputs import Inputs
from partloop.project.photo_files import usable_photos
from partloop.project.queries import confirmed_labels
from partloop.runtime.outputs import refuse_inputs
from partloop.sources import Collector, Photo
from partloop.sources.folder import LocalFiles


def exportable_labels(project: ProjectFolder) -> Labels:
    """See `Project.labels`."""
    inputs = Inputs(project.settings, project.folder)
    return confirmed_labels(project, _in_test_set(project.store.photos(), project.photo_folder, inputs))


def export_labels(
    project: ProjectFolder, out: Path, format: str | None, split: Sequence[float] | None, seed: int
) -> Labels:
    """See `Project.export`."""
    inputs, format = Inputs(project.settings, project.folder), format_for(out, format)
    refuse_inputs(out, inputs.places)
    labels = exportable_labels(project)
    photos = project.store.photos()
    if not labels.photos:
        raise PartloopError(f"{project.folder} has no labels yet; `partloop run` gets some")
    usable = usable_photos(
        [photos[photo.name] for photo in labels.photos], project.photo_folder, inputs, None
    )
    labels.skipped = [photo.name for photo in labels.photos if photo.name not in usable]
    labels.photos = [photo for photo in labels.photos if photo.name in usable]
    labels.skipped += write_labels(labels, out, format, split=split, seed=seed)
    return labels


def _in_test_set(photos: Mapping[str, Photo], folder: Path, inputs: Inputs) -> list[str]:
    """The test set may have been named since the last run. One that is gone does not stop an export."""
    try:
        paths = inputs.test_paths
    except PartloopError:
        return []
    collector = Collector(LocalFiles(), folder, test_photos=paths)
    return [name for name, photo in photos.items() if paths and collector.test_copy(photo)]
