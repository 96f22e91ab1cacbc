"""A crowd that gives recorded answers, in the order in which they first arrived."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from partloop.crowd.protocols import CrowdStore
from partloop.crowd.scripted import ScriptedCrowd
from partloop.data.labels import Answer
from partloop.data.tasks import Batch, Capabilities, Response, Task, outside_worker
from partloop.formats.locate import name_parts

T = TypeVar("T")
Locate = Callable[[str], Path]
"""From a task's photo name to the path that the photo came from."""

log = logging.getLogger(__name__)


class ByTrailingPath(Generic[T]):
    """Values under photo names, found by the longest ending that a name shares with a path."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._endings: dict[tuple[str, ...], list[tuple[tuple[str, ...], T]]] = defaultdict(list)
        for name, value in named:
            parts = tuple(part for part in name_parts(name) if part != "..")
            for start in range(len(parts)):
                self._endings[parts[start:]].append((parts, value))

    def find(self, path: Path) -> T | None:
        """None if no name fits, or if several fit equally well."""
        for start in range(len(path.parts)):
            ending = path.parts[start:]
            if not (matches := self._endings.get(ending)):
                continue
            whole = [match for match in matches if match[0] == ending]
            if len(whole or matches) > 1:
                return None
            parts, value = (whole or matches)[0]
            # sushi/1.jpg is not pizza/1.jpg if both exist, though it may have been copied to pool/1.jpg.
            if len(ending) == 1 < len(parts) and path.parent.parent.joinpath(*parts[-2:]).exists():
                return None
            return value
        return None


class ReplayCrowd(ScriptedCrowd):
    """An answer with no category serves every category. `cents` is the rehearsed price of one."""

    def __init__(
        self, answers: Iterable[Answer], store: CrowdStore, *, locate: Locate = Path, cents: int = 0
    ) -> None:
        super().__init__(store, self._recorded, Capabilities(), cents)
        by_image = defaultdict(list)
        for answer in answers:
            by_image[answer.image].append(answer)
        self._answers = ByTrailingPath(by_image.items())
        self._locate = locate
        self._warned = False

    def _recorded(self, task: Task, batch: Batch) -> Iterator[Response]:
        ((image, category),) = task.keys
        recorded = self._answers.find(self._locate(image))
        if recorded is None and not self._warned:
            self._warned = True
            log.warning("No recorded answers fit %s. Such photos stay unlabelled.", image)
        size = self._store.photo_file(image).size
        for answer in recorded or ():
            if answer.category.casefold() in ("", category.casefold()):
                worker = outside_worker(answer.worker)
                yield Response.of(replace(answer, image=image, category=category, worker=worker, size=size))
