"""Running the demo."""

from collections.abc import Callable
from pathlib import Path

from partloop.demo.drawing import DISHES
from partloop.demo.photos import write_photos
from partloop.detector import draw, load
from partloop.errors import PartloopError
from partloop.loop.project import Project
from partloop.photos import find_photos, read_photo
from partloop.project.history import Round
from partloop.runtime.project_files import SETTINGS_FILE

_ROUNDS, _FIRST, _CANDIDATES, _TESTS, _PICTURES = 4, 8, 12, 30, 12
_CROWD = "simulated:drawn/search.json"


def run_demo(folder: Path, threads: int | None, on_round: Callable[[Round], object]) -> None:
    """Leaves a project in `folder`, with pictures in detections/. A second call goes on from the first."""
    drawn = folder / "drawn"
    if not (folder / SETTINGS_FILE).exists():
        if folder.exists() and {path.name for path in folder.iterdir()} - {drawn.name}:
            raise PartloopError(f"{folder} is not empty; give the demo a new folder")
        write_photos(drawn, _FIRST + (_ROUNDS - 1) * _CANDIDATES, _TESTS)
        Project.create(
            folder,
            categories=list(DISHES),
            source=f"folder:{drawn / 'search'}",
            crowd=f"simulated:{drawn / 'search.json'}",
            test=drawn / "test.json",
            features="hog",
            first=_FIRST,
            candidates=_CANDIDATES,
        ).close()
    with Project(folder) as project:
        if project.settings.crowd != _CROWD:
            raise PartloopError(f"{folder} holds another project; give the demo a new folder")
        for done in project.status().rounds:
            on_round(done)
        project.run(_ROUNDS, threads=threads, on_round=on_round)
        model = load(project.model_path)

    (folder / "detections").mkdir(exist_ok=True)
    photos = find_photos([drawn / "test"])
    for path in photos[:: len(photos) // _PICTURES]:
        pixels = read_photo(path)
        picture = draw(pixels, model.detect(pixels, threads=threads))
        picture.save(folder / "detections" / f"{path.parent.name}-{path.name}")
