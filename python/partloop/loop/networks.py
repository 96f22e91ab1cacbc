"""The networks that a run uses besides the detector's. Each is opened when it is first needed."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop.backbone import FAST_BACKBONE, Backbone, open_backbone
from partloop.backbone.embeddings import embed_photos
from partloop.backbone.open_vocabulary import OpenVocabulary
from partloop.crowd.model.crowd import Wording
from partloop.errors import PartloopError
from partloop.project.settings import About, Settings

log = logging.getLogger(__name__)


def wording(settings: Settings, category: str) -> Wording:
    about = settings.about.get(category, About())
    names = dict.fromkeys(name.replace("_", " ") for name in (category, *about.terms))
    return Wording([*names], about.description.strip())


class Networks:
    """`project` is the project's folder."""

    def __init__(self, settings: Settings, project: Path, threads: int | None) -> None:
        self.folder = project / "embeddings"
        """It may be deleted between runs."""
        self._project, self._threads = project, threads
        self._own = project / Path(settings.backbone).expanduser()
        self.is_users_own = bool(settings.backbone) and self._own.exists()
        """Whether the user gave a network as a file, and so may have no way to download others."""

    @cached_property
    def cheap(self) -> Backbone:
        """The network that embeds whole photos."""
        return open_backbone(self._own if self.is_users_own else FAST_BACKBONE, threads=self._threads)

    @cached_property
    def open_vocabulary(self) -> OpenVocabulary:
        return OpenVocabulary(self._threads)

    def embed(self, paths: Sequence[Path]) -> NDArray[np.float32] | None:
        """A row for each of the project's photos, or None without the network or if one is unreadable."""
        try:
            found = embed_photos(self.cheap, paths, self._project, self.folder / "photos")
        except PartloopError as error:
            log.warning("The photos cannot be embedded: %s", error)
            return None
        return found.vectors[found.rows].astype(np.float32) if len(found.rows) == len(paths) else None
