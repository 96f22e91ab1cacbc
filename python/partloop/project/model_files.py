"""A project's model files: one for each training in models/, and a copy of the newest."""

import hashlib
import logging
from pathlib import Path

from partloop.detector import Model, load
from partloop.photos import content_hash
from partloop.project.folder import MODEL_FOLDER, ProjectFolder
from partloop.project.history import ModelRecord
from partloop.runtime.files import write_atomically

log = logging.getLogger(__name__)


def save_model(project: ProjectFolder, model: Model, name: str) -> tuple[str, str]:
    """Returns the file, relative to the project, and its checksum."""
    file, content = f"{MODEL_FOLDER}/{name}.partloop", model.core.to_bytes()
    (project.folder / MODEL_FOLDER).mkdir(exist_ok=True)
    write_atomically(project.folder / file, content)
    return file, hashlib.sha256(content).hexdigest()


def publish_model(project: ProjectFolder, record: ModelRecord) -> Model | None:
    """Make both copies of the recorded model whole, each from the other, and load it. None if it is lost."""
    if not record.file:
        return None
    copies = [project.folder / record.file, project.model_path]
    whole = [path for path in copies if _has_checksum(path, record.checksum)]
    if not whole:
        log.warning("%s is missing or damaged, so the model is trained again.", copies[0])
        return None
    for path in set(copies) - set(whole):
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, whole[0].read_bytes())
    return load(whole[0])


def _has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and content_hash(path) == checksum
