"""A project on disk, and all that can be done with one."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from partloop.errors import PartloopError
from partloop.loop.history import Round, read_rounds
from partloop.loop.ledger import StoreLedger
from partloop.loop.settings import checked_settings
from partloop.loop.settings_file import moved_paths, read_settings, write_settings
from partloop.loop.store import Store
from partloop.threads import limit_blas

if TYPE_CHECKING:
    from partloop.boxes import Box
    from partloop.labels import Labels
    from partloop.loop.importing import Imported

SETTINGS_FILE, STORE_FILE, MODEL_FILE = "partloop.toml", "partloop.sqlite", "model.partloop"


@dataclass(frozen=True, slots=True)
class Status:
    answers: int
    spent: float
    """In dollars, counting work that is still out."""
    rounds: list[Round]


class Project:
    """The stages are imported when they are needed, so that opening a project is quick."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / SETTINGS_FILE).is_file():
            raise PartloopError(f"{folder} has no {SETTINGS_FILE}; start a project with `partloop init`")
        self.settings = read_settings(self.folder / SETTINGS_FILE)
        self.store = Store(self.folder / STORE_FILE)
        self.model_path = self.folder / MODEL_FILE
        self.photo_folder = self.folder / "photos"

    @classmethod
    def create(cls, folder: Path | str, *, examples: Path | str | None = None, **settings: Any) -> Self:
        """Start a project, once every setting and every file that they name is found usable.

        The keywords are those of partloop.toml, but relative paths start from the current folder.
        """
        from partloop.loop.inputs import Inputs, read_labels_of

        folder = Path(folder)
        if (folder / SETTINGS_FILE).exists() or (folder / STORE_FILE).exists():
            raise PartloopError(
                f"{folder} is a project already; edit its {SETTINGS_FILE}, or use another folder"
            )
        chosen = {name: _plain(value) for name, value in settings.items() if value is not None}
        checked = checked_settings(chosen)
        Inputs(checked, Path()).check()
        if examples:
            read_labels_of(Path(examples), checked.categories)
        folder.mkdir(parents=True, exist_ok=True)
        write_settings(folder / SETTINGS_FILE, moved_paths(chosen, Path(), folder))
        project = cls(folder)
        project.store.number_categories(checked.categories)
        if examples:
            project.import_labels(examples, examples=True)
        return project

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse a second writer. The system releases the lock when its process ends, however it ends."""
        with (self.folder / ".lock").open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PartloopError(f"another partloop is already running on {self.folder}") from None
            try:
                self.store.number_categories(self.settings.categories)
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)

    def path_of(self, name: str) -> Path:
        return self.photo_folder / self.store.photo(name).file

    def run(
        self,
        rounds: int | None = None,
        *,
        threads: int | None = None,
        on_round: Callable[[Round], object] = lambda _: None,
    ) -> str:
        """Go on until `rounds` are done in all. Returns why it stopped before that, or else ""."""
        from partloop.loop.run import Run

        with self.locked(), limit_blas(threads):
            return Run(self, threads, on_round).until(self.settings.rounds if rounds is None else rounds)

    def status(self) -> Status:
        cents = StoreLedger(self.store, None).spent()
        return Status(sum(self.store.answers_bought().values()), cents / 100, read_rounds(self.store))

    def write_report(self) -> Path:
        from partloop.loop.reporting import refresh_report

        return refresh_report(self)

    def labels(self) -> "Labels":
        """The merged answers. Photos that were set aside, or only assumed to be negatives, are left out."""
        from partloop.loop.judging import merged_labels

        return merged_labels(self)

    def export(self, out: Path | str, format: str = "coco") -> "Labels":
        """Write `labels()` as coco, voc, yolo or csv, and return them."""
        from partloop.formats import write_labels

        labels = self.labels()
        if not labels.photos:
            raise PartloopError(f"{self.folder} has no labels yet; `partloop run` gets some")
        if skipped := write_labels(labels, Path(out), format):
            raise PartloopError(f"{len(skipped)} photos could not be written, such as {skipped[0]}")
        return labels

    def doubtful(self, count: int) -> "list[tuple[str, str, float, tuple[Box, ...]]]":
        """(photo, category, the probability that its label is right, its boxes), most doubtful first."""
        from partloop.loop.judging import stored_consensus

        ranked = sorted(stored_consensus(self).verdicts.items(), key=lambda item: -item[1].doubt)
        return [
            (*key, 1 - verdict.doubt, tuple(found.box for found in verdict.objects))
            for key, verdict in ranked[:count]
            if verdict.doubt > 0
        ]

    def import_labels(
        self, path: Path | str, *, examples: bool = False, images: Path | None = None
    ) -> "Imported":
        """Add trusted labels and their photos.

        With `examples`, a photo says nothing about the categories that it has no box for.
        """
        from partloop.loop.importing import import_labels

        with self.locked():
            return import_labels(self, Path(path), examples, images)


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else value
