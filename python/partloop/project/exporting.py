"""Writing a project's labels for other tools."""

from pathlib import Path

from partloop.data.labels import Labels
from partloop.errors import PartloopError
from partloop.formats import format_for, write_labels
from partloop.project.folder import ProjectFolder
from partloop.project.inputs import Inputs
from partloop.project.photo_files import usable_photos
from partloop.project.queries import confirmed_labels
from partloop.runtime.outputs import refuse_inputs


def export_labels(project: ProjectFolder, out: Path, format: str | None) -> Labels:
    """See `Project.export`."""
    inputs, format = Inputs(project.settings, project.folder), format_for(out, format)
    refuse_inputs(out, inputs.places)
    labels = confirmed_labels(project)
    if not labels.photos:
        raise PartloopError(f"{project.folder} has no labels yet; `partloop run` gets some")
    photos = project.store.photos()
    usable = usable_photos(
        [photos[photo.name] for photo in labels.photos], project.photo_folder, inputs, None
    )
    labels.skipped = [photo.name for photo in labels.photos if photo.name not in usable]
    labels.photos = [photo for photo in labels.photos if photo.name in usable]
    labels.skipped += write_labels(labels, out, format)
    return labels
