"""Adding one photo to a project, while a run may go on."""

from functools import cached_property

from partloop.duplicates import fingerprint
from partloop.errors import PartloopError
from partloop.project.folder import ProjectFolder
from partloop.project.inputs import Inputs
from partloop.runtime.files import write_atomically
from partloop.sources import Photo
from partloop.sources.clean import clean
from partloop.sources.copies import HeldOutPhotos


class Uploads:
    """It leaves alone the collector's waiting folder, which a run may be using."""

    def __init__(self, project: ProjectFolder) -> None:
        self._project = project

    @cached_property
    def _test_photos(self) -> HeldOutPhotos:
        return HeldOutPhotos(Inputs(self._project.settings, self._project.folder).test_paths, threads=1)

    def add(self, content: bytes, name: str) -> str:
        """Keep the photo, upright and without its metadata. Returns its name in the project.

        Raises PartloopError if it cannot be read, or is a copy of a test photo.
        """
        cleaned, project = clean(content), self._project
        height, width, _ = cleaned.pixels.shape
        photo = Photo(cleaned.file, name, width, height, fingerprint(cleaned.pixels))
        path = project.photo_folder / photo.file
        is_new = not path.exists()
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, cleaned.content)
        if test_photo := self._test_photos.find(photo, path, local=True):
            if is_new:
                path.unlink()
            raise PartloopError(
                f"This is a copy of the test photo {test_photo.name}. Training on it would spoil the scores."
            )
        return project.store.add_photo(photo)
