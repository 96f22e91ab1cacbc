"""The crowd of one model."""

import logging
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partloop.backbone.open_vocabulary import NAME, OpenVocabulary
from partloop.crowd.model.candidates import Candidates, objection
from partloop.crowd.model.correction import correct
from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.data.boxes import Floats
from partloop.data.labels import Answer
from partloop.data.pooling import Float32s
from partloop.data.tasks import MODEL_PREFIX, UNTRUSTED_ADVICE, Action, Batch, Capabilities, Response, Task

log = logging.getLogger(__name__)

WORKER = MODEL_PREFIX + NAME
_MOST_PHOTOS = 1000
"""Are corrected together. More would add little, and the cost grows faster than their number."""


@dataclass(frozen=True, slots=True)
class Wording:
    """What the model is told of a category."""

    names: Sequence[str]
    """Its name and its search terms."""
    description: str = ""
    """It is used only if no name works, since it may also name what does not count."""

    @property
    def texts(self) -> list[str]:
        return [*self.names, self.description] if self.description else [*self.names]


class ModelCrowd:
    """Answers one-category tasks with boxes and their probabilities. It skips a name it does not know.

    Args:
        store: Takes the responses, a category at a time.
        model: Proposes the boxes.
        patches: About how many boxes it proposes for a photo, which also sets the resolution.
        wordings: For each category.
        keywords: Gives the keywords that found each of the project's photos, oldest photo first.
        embed: Gives an embedding of each whole photo, or None.
    """

    capabilities = Capabilities(model=True)

    def __init__(
        self,
        store: CrowdStore,
        model: OpenVocabulary,
        patches: int,
        wordings: Mapping[str, Wording],
        keywords: Callable[[], Mapping[str, Set[str]]],
        embed: Callable[[Sequence[Path]], Float32s | None],
    ) -> None:
        self._store, self._model, self._patches = store, model, patches
        self._wordings, self._keywords, self._embed = wordings, keywords, embed

    def ask(self, batch: Batch) -> Outcome:
        """Raises PartloopError if the model cannot be fetched or run."""
        done = {one.task.id for one in self._store.responses() if one.worker == WORKER and not one.is_skip}
        tasks: dict[str, dict[str, Task]] = {}
        for task in (request.task for request in batch.requests if request.task.id not in done):
            ((image, category),) = task.keys
            tasks.setdefault(category, {})[image] = task
        queries = self._model.queries({category: self._wordings[category].texts for category in tasks})
        keywords = self._keywords()
        for category, own in tasks.items():
            self._store.add_responses(self._answer(category, own, queries[category], keywords))
        return Outcome.DONE

    def offer(self, batch: Batch) -> None:
        pass

    def close(self, *, finished: bool = True) -> None:
        pass

    def _answer(
        self, category: str, tasks: Mapping[str, Task], queries: Float32s, keywords: Mapping[str, Set[str]]
    ) -> list[Response]:
        asked, earlier = list(tasks), [image for image in reversed([*keywords]) if image not in tasks]
        parts = -(-len(asked) // _MOST_PHOTOS)
        texts: list[int] = []
        responses = []
        for part in range(parts):
            images = [*asked[part::parts], *earlier][:_MOST_PHOTOS]  # Each part has photos of every keyword.
            paths = [self._store.photo_file(image).path for image in images]
            found = (keywords.get(image) for image in images)
            searched = np.array([category in words if words else np.nan for words in found], np.float64)
            candidates = Candidates.of(self._model.proposals(paths, self._patches), queries)
            if not (texts := texts or self._trusted_texts(category, candidates, searched)):
                return [Response(task, WORKER, Action.SKIP) for task in tasks.values()]
            corrected = correct(candidates, texts, searched, self._embed(paths))
            for image, (boxes, probabilities) in zip(asked[part::parts], corrected, strict=False):
                size = self._store.photo_file(image).size
                pixels = tuple(map(tuple, (boxes * (size * 2)).tolist()))
                answer = Answer(
                    image, category, WORKER, pixels, size, probabilities=tuple(probabilities.tolist())
                )
                responses.append(Response(tasks[image], WORKER, Action.ANSWER, (answer,)))
        return responses

    def _trusted_texts(self, category: str, candidates: Candidates, searched: Floats) -> list[int]:
        objections = [objection(best, searched) for best in candidates.log_odds.max(axis=1).T]
        trusted = [index for index, reason in enumerate(objections) if not reason]
        if not trusted:
            log.warning(
                "The model cannot be trusted with %s: %s. %s.", category, objections[0], UNTRUSTED_ADVICE
            )
        return [index for index in trusted if index < len(self._wordings[category].names)] or trusted
