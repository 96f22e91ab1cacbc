"""The model's boxes as suggestions to the owner, computed while they work."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from partloop.backbone.open_vocabulary import OpenVocabulary
from partloop.crowd.model.candidates import Candidates
from partloop.crowd.model.correction import correct
from partloop.crowd.model.crowd import Wording
from partloop.data.boxes import Box
from partloop.data.labels import Key
from partloop.data.pooling import Float32s
from partloop.data.tasks import PhotoFile
from partloop.errors import PartloopError

log = logging.getLogger(__name__)
_STOP_SECONDS = 5


class Suggester:
    """Works on a thread of its own, so that the page never waits for it, nor for its download."""

    def __init__(self, model: OpenVocabulary, patches: int, wordings: Mapping[str, Wording]) -> None:
        self.boxes: dict[Key, tuple[Box, ...]] = {}
        """The suggestions so far. The page reads them when it shows a photo."""
        self._model, self._patches, self._wordings = model, patches, wordings
        self._wanted: list[tuple[Key, PhotoFile]] = []
        self._lock = threading.Lock()
        self._running = False
        self._thread: threading.Thread | None = None

    def want(self, questions: Mapping[Key, PhotoFile]) -> None:
        """Replaces what is still to do. The questions are in the order in which they will be shown."""
        with self._lock:
            self._wanted = [item for item in reversed([*questions.items()]) if item[0] not in self.boxes]
            if self._wanted and not self._running:
                self._running = True
                self._thread = threading.Thread(target=self._work, name="suggestions", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Waits for the photo in hand, but not for a download."""
        self.want({})
        if self._thread:
            self._thread.join(_STOP_SECONDS)

    def _next(self) -> tuple[Key, PhotoFile] | None:
        with self._lock:
            self._running = bool(self._wanted)
            return self._wanted.pop() if self._wanted else None

    def _work(self) -> None:
        try:
            queries = self._model.queries({name: wording.names for name, wording in self._wordings.items()})
            for key, photo in iter(self._next, None):
                self.boxes[key] = self._suggest(photo.path, photo.size, queries[key[1]])
        except (PartloopError, OSError) as error:  # `_running` stays set, so it is not tried again.
            log.warning("No suggestions from the model: %s", error)

    def _suggest(self, path: Path, size: tuple[int, int], queries: Float32s) -> tuple[Box, ...]:
        candidates = Candidates.of(self._model.proposals([path], self._patches), queries)
        ((boxes, probabilities),) = correct(candidates, [*range(len(queries))], np.array([np.nan]), None)
        return tuple(map(tuple, (boxes[probabilities >= 0.5] * (size * 2)).tolist()))
