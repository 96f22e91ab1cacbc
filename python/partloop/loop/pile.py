"""Searching a folder that no keyword has sorted: a round's candidates are the best of the whole pile."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.embeddings import embed_photos
from partloop.data.boxes import Floats
from partloop.data.frames import parse_frame_name
from partloop.data.labels import Key
from partloop.data.pooling import Float32s
from partloop.data.proposals import CONFIDENT
from partloop.errors import PartloopError
from partloop.loop.networks import Networks, wording
from partloop.project.settings import Settings
from partloop.runtime.files import write_atomically
from partloop.selection.by_name import cover_size, search_by_name
from partloop.selection.pile import Labelled, Pile
from partloop.selection.short_list import by_margin, likeliest
from partloop.selection.strategies import Indices
from partloop.sources import FolderSource, Hit

log = logging.getLogger(__name__)

_ADVICE = "A few examples, given with `partloop import`, would find more."
NAME_PATCHES = 64
"""Enough for the model to tell whether a photo holds the object, though not to box it well."""


class PileSearch:
    """It lists and embeds the pile once in a run, when it is first asked to rank it."""

    def __init__(self, settings: Settings, source: FolderSource, networks: Networks) -> None:
        self._settings, self._source, self._networks = settings, source, networks
        may_download = not networks.is_users_own or settings.crowd == "model"
        self._by_name = may_download if settings.ranking == "auto" else settings.ranking == "name"
        self._covers: dict[int, Indices] = {}

    def serves(self, keyword: str) -> bool:
        """Whether the keyword is a category whose photos are to be ranked."""
        settings = self._settings
        may_download = settings.features != "hog" or settings.crowd == "model"
        is_wanted = may_download if settings.ranking == "auto" else settings.ranking != "none"
        is_unsorted = keyword in settings.categories and self._source.draws_on_pile(settings.terms(keyword))
        return is_wanted and is_unsorted and settings.strategy != "random"

    @cached_property
    def _embedded(self) -> tuple[list[Hit], Pile] | None:
        hits = self._source.pile()
        if len(hits) <= self._settings.first:
            return None
        paths, folder = [Path(hit.location) for hit in hits], self._networks.folder / "pile"
        try:
            found = embed_photos(self._networks.cheap, paths, self._source.root, folder, _photo_or_frame)
        except PartloopError as error:
            log.warning("The folder's photos are taken at random: %s", error)
            return None
        return (
            ([hits[index] for index in found.readable], Pile(found.vectors, found.rows))
            if found.readable
            else None
        )

    def ranked(
        self, category: str, number: int, count: int, known: Mapping[Path, float], taken: Collection[str]
    ) -> list[Hit] | None:
        """The pile in the order in which a round takes its photos, or None if it cannot be ranked.

        Args:
            category: What is looked for.
            number: The round.
            count: How many photos it takes.
            known: For each labelled photo, oldest first, the probability that it holds the category.
            taken: The names of the photos that need not be chosen again.
        """
        if self._embedded is None:
            return None
        hits, pile = self._embedded
        free = np.fromiter((hit.name not in taken for hit in hits), bool, len(hits))
        embeddings = self._networks.embed(list(known)) if known else None
        vectors = pile.vectors[:0] if embeddings is None else pile.project(embeddings)
        labelled = Labelled(vectors, np.array([*known.values()][: len(vectors)]))
        random = np.random.default_rng([self._settings.seed, number, *category.encode()])
        ranked = (
            pile.rank(labelled, free)
            if labelled.positives
            else self._search(category, number, labelled, free)
        )
        if ranked is None:
            cover = pile.representatives(count * number, random)
            first, spares = random.permutation(cover[free[cover]]), cover[:0]
        elif labelled.positives and self._settings.strategy in ("near", "far"):
            first, spares = (
                by_margin(pile, labelled, free, count, near=self._settings.strategy == "near"),
                ranked[0],
            )
        else:
            explores = number > 1 or self._settings.crowd == "model"
            first, spares = likeliest(pile, ranked, free, count, random if explores else None), ranked[0]
        # The others stand in for copies and test photos, which the collector turns away.
        return [hits[row] for row in dict.fromkeys([*first.tolist(), *spares.tolist(), *range(len(hits))])]

    def _search(
        self, category: str, number: int, labelled: Labelled, free: NDArray[np.bool_]
    ) -> tuple[Indices, Float32s] | None:
        """By the name. Each round that has found nothing has the model see more of the pile."""
        if not self._by_name or self._embedded is None:
            return None
        _, pile = self._embedded
        if number not in self._covers:
            random = np.random.default_rng([self._settings.seed, number])
            self._covers[number] = pile.representatives(cover_size(len(pile)), random)
        told = wording(self._settings, category)
        log.info("Searching %d photos for %s by its name.", len(pile), category)
        try:
            for texts in (told.names, [told.description]) if told.description else (told.names,):
                score = partial(self._best_boxes, self._networks.open_vocabulary.queries({"": texts})[""])
                ranked = search_by_name(pile, score, self._covers[number], labelled, free)
                if score(ranked[0][:1]).max(initial=-np.inf) >= CONFIDENT:
                    return ranked
        except PartloopError as error:
            log.warning("The folder cannot be searched by name: %s\n%s", error, _ADVICE)
            self._by_name = False
            return None
        log.warning("The model is sure of no %s in the folder. %s", category, _ADVICE)
        return ranked

    def _best_boxes(self, queries: Float32s, rows: Indices) -> Floats:
        assert self._embedded is not None
        paths = [self._file(self._embedded[0][row]) for row in rows.tolist()]
        found = self._networks.open_vocabulary.proposals(paths, NAME_PATCHES)
        return np.array([photo.log_odds(queries).max() for photo in found], np.float64)

    def _file(self, hit: Hit) -> Path:
        """The network's cache takes only files, so a video's frame is written out."""
        photo = _photo_or_frame(Path(hit.location))
        if isinstance(photo, Path):
            return photo
        path = self._networks.folder / "pile" / f"{hashlib.sha256(photo).hexdigest()}.jpg"
        write_atomically(path, photo)
        return path


def by_rank(names: Sequence[str], category: str, number: int, candidates: Mapping[Key, int]) -> Floats:
    """How likely each photo is to hold a category with no positive yet, by its candidates' order."""
    own = [name for (name, keyword), taken in candidates.items() if keyword == category and taken == number]
    chances = dict(zip(own, np.linspace(0.9, 0.5, len(own)).tolist(), strict=True))
    return np.array([chances.get(name, 0.1) for name in names])


def _photo_or_frame(path: Path) -> Path | bytes:
    if (frame := parse_frame_name(str(path))) and not path.exists():
        from partloop.video import frame_jpeg

        return frame_jpeg(Path(frame[0]), frame[1])
    return path
