"""A project's folder: starting one, opening one, and refusing one that is damaged."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from partloop.errors import PartloopError
from partloop.labelling.fusion import FusionOptions
from partloop.project import schema
from partloop.project.crowd_store import PHOTO_FOLDER
from partloop.project.database import RESTORE
from partloop.project.settings import checked_settings
from partloop.project.settings_file import moved_paths, read_settings, write_settings
from partloop.project.store import Store
from partloop.runtime.files import exclusively
from partloop.runtime.project_files import MODEL_FILE, SETTINGS_FILE, is_project

STORE_FILE, REPORT_FILE, MODEL_FOLDER = "partloop.sqlite", "report.html", "models"


class ProjectFolder:
    """A project's settings, store and paths. A store in an older format is migrated on opening.

    Raises PartloopError if `folder` is no project, or its settings are wrong, or its store is damaged.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not is_project(self.folder):
            raise PartloopError(_why_no_project(Path(folder)))
        self.settings = read_settings(self.folder / SETTINGS_FILE)
        self.model_path = self.folder / MODEL_FILE
        self.photo_folder = self.folder / PHOTO_FOLDER
        path = self.folder / STORE_FILE
        if not (path.exists() and path.stat().st_size) and (found := _traces_of_a_run(self.folder)):
            raise PartloopError(
                f"{path} is {'empty' if path.exists() else 'missing'}, but {found} shows that this project"
                f" has been used. The store held its answers and payments. {RESTORE}"
            )
        self.store = Store(path, self.settings.budget_cents)
        if self.store.version() < schema.VERSION:
            from partloop.project.migration import migrate

            try:
                with self._lock():
                    migrate(self.store, self.settings)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lock(self) -> AbstractContextManager[object]:
        return exclusively(self.folder / ".lock", f"another partloop is already running on {self.folder}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """For whatever writes. Raises PartloopError for a second writer, or a store that has lost data."""
        with self._lock():
            self.store.check()
            started = max(self.store.round_limits(), default=0)
            for model in sorted((self.folder / MODEL_FOLDER).glob("round-*.partloop")):
                if (number := re.match(r"round-(\d+)", model.name)) and int(number[1]) > started:
                    raise PartloopError(
                        f"{self.store.path} knows nothing of the round that made {model}, so it has lost"
                        " answers and payments. Put back its newest backup, or move the later rounds'"
                        " models away to go on without them"
                    )
            self.store.number_categories(self.settings.categories)
            yield

    def class_names(self) -> list[str]:
        """Every category that the project ever had, in the order of the class ids."""
        return self.store.number_categories(self.settings.categories)

    def categories(self) -> list[str]:
        """Those that the settings list, in the order of the class ids."""
        listed = set(self.settings.categories)
        return [name for name in self.class_names() if name in listed]

    def fusion_options(self) -> FusionOptions:
        return FusionOptions(tuple(self.categories()), self.settings.consensus, self.settings.min_tasks)

    def path_of(self, name: str) -> Path:
        """The file of the photo with this name."""
        return self.store.photo_file(name).path


def create_folder(folder: Path, choices: Mapping[str, Any], examples: Path | None) -> None:
    """Write a new project's settings, once all of them and every file that they name is found usable."""
    from partloop.project.inputs import Inputs, read_labels_of

    if (folder / SETTINGS_FILE).exists() or (folder / STORE_FILE).exists():
        raise PartloopError(f"{folder} is a project already; edit its {SETTINGS_FILE}, or use another folder")
    if found := _traces_of_a_run(folder):
        raise PartloopError(f"{found} is in the way of a new project; use another folder")
    chosen = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in choices.items()
        if value is not None
    }
    settings = checked_settings(chosen)
    Inputs(settings, Path(), is_new=True).check()
    if examples:
        read_labels_of(examples, settings.categories, purpose="train")
    folder.mkdir(parents=True, exist_ok=True)
    write_settings(folder / SETTINGS_FILE, moved_paths(chosen, Path(), folder))


def _traces_of_a_run(folder: Path) -> Path | None:
    """A model, or a photo that is named by its content."""
    patterns = MODEL_FILE, f"{MODEL_FOLDER}/round-*.partloop", f"{PHOTO_FOLDER}/{'[0-9a-f]' * 32}.*"
    return next((path for pattern in patterns for path in folder.glob(pattern)), None)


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
