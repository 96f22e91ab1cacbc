"""An open-vocabulary detector: OWL-ViT finds what a text names, with no training."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.cache import FeatureCache
from partloop.backbone.clip_tokens import Tokenizer
from partloop.backbone.hub import HubModel, local_copy
from partloop.backbone.network import Backbone
from partloop.backbone.runtime import start_session
from partloop.data.proposals import Proposals
from partloop.errors import PartloopError
from partloop.photos import content_hash

NAME = "google/owlvit-base-patch32"
OWL_VIT = HubModel(
    NAME,
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    f"On a machine with a network, run `partloop backbone fetch {NAME} --to DIR`; bring DIR here and set "
    "PARTLOOP_BACKBONE=DIR.",
    megabytes=613,
)
FILES = _WEIGHTS, _VOCABULARY, _MERGES = "model.safetensors", "vocab.json", "merges.txt"
_DIGEST = "4dbe0399f0b7d7c8"
_GRAPH_VERSION = 1  # Raise it when the same weights come to give other boxes.
_TEMPLATES = ("a photo of a {}.", "itap of a {}.", "a photo of the large {}.", "a photo of the small {}.")


class OpenVocabulary:
    """OWL-ViT, from $PARTLOOP_BACKBONE if that holds a copy, or else fetched when it is first run.

    What it sees in a photo does not depend on the text, and is cached, so a new name costs no new pass.
    """

    def __init__(self, threads: int | None = None) -> None:
        copy = local_copy(NAME)
        self._folder = copy if copy and copy.match(NAME) else None
        digest = content_hash(_file(self._folder, _WEIGHTS))[:16] if self._folder else _DIGEST
        graph = partial(_vision_graph, self._folder)
        self._cache = FeatureCache(Backbone(NAME, f"{digest}-{_GRAPH_VERSION}", 0, graph, threads=threads))
        self._queries: dict[str, NDArray[np.float32]] = {}

    def queries(self, texts: Mapping[str, Sequence[str]]) -> dict[str, NDArray[np.float32]]:
        """For each category, a query (a row) for each of its texts.

        Raises:
            PartloopError: The model is absent and cannot be fetched, or is damaged.
        """
        if new := {text for own in texts.values() for text in own} - self._queries.keys():
            self._queries |= _encode(self._folder, new)
        return {name: np.stack([self._queries[text] for text in own]) for name, own in texts.items()}

    def proposals(self, paths: Iterable[Path], patches: int) -> Iterator[Proposals]:
        """Each photo's boxes, about `patches` of them. On a cluster, its workers run the network.

        Raises:
            PartloopError: As `queries`, or a photo cannot be read.
        """
        for features in self._cache.stream(paths, patches):
            cells = features.grid.reshape(-1, features.grid.shape[2])
            yield Proposals(cells[:, -4:], cells[:, :-5], cells[:, -5])


def _file(folder: Path | None, name: str) -> Path:
    if folder is None:
        OWL_VIT.fetch(_WEIGHTS)  # First, so that the download's size is stated before any of it starts.
        return OWL_VIT.fetch(name)
    if not (folder / name).is_file():
        raise PartloopError(f"{folder} lacks {name}. {OWL_VIT.offline_advice}")
    return folder / name


def _read(folder: Path | None, *, text: bool) -> dict[str, NDArray[np.float32]]:
    from safetensors import SafetensorError, safe_open

    path = _file(folder, _WEIGHTS)
    try:
        with safe_open(path, "numpy") as file:
            if "class_head.logit_shift.bias" not in (names := file.offset_keys()):
                raise PartloopError(f"{path} does not hold OWL-ViT")
            return {name: file.get_tensor(name) for name in names if name.startswith("owlvit.text") == text}
    except SafetensorError as error:
        raise PartloopError(f"{path} is damaged ({error}); delete it and fetch it again") from error


def _vision_graph(folder: Path | None) -> bytes:
    from partloop.backbone import owlvit

    return owlvit.build_vision(_read(folder, text=False)).serialised()


def _encode(folder: Path | None, texts: Iterable[str]) -> dict[str, NDArray[np.float32]]:
    """Each text's mean query over the templates."""
    from partloop.backbone import owlvit

    weights = _read(folder, text=True)
    tokenizer = Tokenizer(_file(folder, _VOCABULARY), _file(folder, _MERGES))
    vocabulary = weights[f"{owlvit.TEXT}.embeddings.token_embedding.weight"]
    limit = len(weights[f"{owlvit.TEXT}.embeddings.position_embedding.weight"])
    session = start_session(owlvit.build_text(weights).serialised(), threads=1)

    def query(prompt: str) -> NDArray[np.float32]:
        found: NDArray[np.float32]
        (found,) = session.run(None, {"embedded": vocabulary[tokenizer.encode(prompt, limit)]})
        return found

    return {text: np.mean([query(form.format(text)) for form in _TEMPLATES], axis=0) for text in texts}
