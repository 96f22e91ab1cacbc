"""A project on disk, and all that can be done with one."""

import difflib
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
from partloop.runtime.files import exclusively
from partloop.runtime.project_files import MODEL_FILE, SETTINGS_FILE, is_project
from partloop.runtime.threads import limit_blas

if TYPE_CHECKING:
    from partloop.data.labels import Labels
    from partloop.loop.importing import Imported

STORE_FILE = "partloop.sqlite"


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
        if not is_project(self.folder):
            raise PartloopError(_why_no_project(Path(folder)))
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
        """Refuse a second writer."""
        with exclusively(self.folder / ".lock", f"another partloop is already running on {self.folder}"):
            self.store.number_categories(self.settings.categories)
            yield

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

    def export(self, out: Path | str, format: str | None = None) -> "Labels":
        """Write `labels()` as coco, voc, yolo or csv, and return them. By default the suffix decides."""
        from partloop.formats import format_for, write_labels
        from partloop.loop.inputs import Inputs
        from partloop.runtime.outputs import refuse_inputs

        format = format_for(Path(out), format)
        refuse_inputs(Path(out), Inputs(self.settings, self.folder).places)
        labels = self.labels()
        if not labels.photos:
            raise PartloopError(f"{self.folder} has no labels yet; `partloop run` gets some")
        if skipped := write_labels(labels, Path(out), format):
            raise PartloopError(f"{len(skipped)} photos could not be written, such as {skipped[0]}")
        return labels

    def import_labels(
        self, path: Path | str, *, examples: bool = False, images: Path | None = None
    ) -> "Imported":
        """Add trusted labels and their photos.

        With `examples`, a photo says nothing about the categories that it has no box for.
        """
        from partloop.loop.importing import import_labels

        with self.locked():
            return import_labels(self, Path(path), examples, images)


def _why_no_project(path: Path) -> str:
    if not path.exists():
        beside = [found.parent.name for found in path.parent.glob(f"*/{SETTINGS_FILE}")]
        close = difflib.get_close_matches(path.name, beside, n=1)
        return f"there is no folder {path}" + (f"; did you mean {path.parent / close[0]}?" if close else "")
    if (path / STORE_FILE).exists():
        return f"{path} has a project's answers, but its {SETTINGS_FILE} is missing; put that file back"
    if home := next(filter(is_project, path.parents), None):
        return f"{path} is a {'folder' if path.is_dir() else 'file'} in a project; name the project: {home}"
    if not path.is_dir():
        return f"{path} is a file; name a project's folder"
    return f"{path} has no {SETTINGS_FILE}; start a project with `partloop init`"


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else value
