"""Running a project under several set-ups and seeds, on a replayed or simulated crowd."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from partloop.crowd.replay import ByTrailingPath
from partloop.data.labels import Labels
from partloop.detector.evaluation import match
from partloop.errors import PartloopError
from partloop.loop.project import Project
from partloop.project.history import Round
from partloop.project.inputs import Inputs, read_labels_of
from partloop.project.queries import merged_labels
from partloop.project.reporting import facts, round_row, worker_rows
from partloop.project.settings import PAPER, Settings, checked_settings
from partloop.project.settings_file import moved_paths, read_choices
from partloop.report import Run, write_comparison
from partloop.runtime.parallel import on_cluster, spread
from partloop.runtime.project_files import SETTINGS_FILE

log = logging.getLogger(__name__)
EXPERT_TASKS = 10


@dataclass(frozen=True, slots=True)
class Entry:
    """One seed of one set-up: all that another process needs to run it."""

    name: str
    folder: Path
    settings: Mapping[str, Any]
    rounds: int
    truth: Path | None
    experts: bool


def compare(
    project: Project | Path | str,
    setups: Mapping[str, Mapping[str, Any]],
    out: Path | str,
    *,
    seeds: int = 3,
    rounds: int | None = None,
    experts: bool = False,
    truth: Path | str | None = None,
    threads: int | None = None,
) -> list[Run]:
    """Run the project's settings with each set-up's changes, and draw the plots in `out`.

    `experts` runs each again with only the workers who did ten tasks. `truth`, the search photos' true
    labels, gives the labels' accuracy. The project itself is not touched, and finished rounds are kept.
    """
    if not isinstance(project, Project):
        # Only its folder and settings are read, and they outlast the store.
        with Project(project) as opened:
            project = opened
    if not project.settings.is_rehearsal:
        raise PartloopError(
            "compare asks each question many times, so it needs a replay: or simulated: crowd"
        )
    out = Path(out).absolute()
    base = moved_paths(read_choices(project.folder / SETTINGS_FILE), project.folder, out / "runs")
    entries, notes = [], []
    for name, changes in setups.items():
        for only_experts in (False, True) if experts else (False,):
            for seed in range(project.settings.seed, project.settings.seed + seeds):
                settings = (
                    base | {**changes, "seed": seed} | ({"min_tasks": EXPERT_TASKS} if only_experts else {})
                )
                checked = checked_settings(settings)
                if not checked.is_rehearsal:
                    raise PartloopError(f"the set-up {name} needs a replay: or simulated: crowd")
                notes += _overrides(checked, changes)
                folder = (
                    out
                    / "runs"
                    / hashlib.sha256(json.dumps(checked.model_dump(mode="json")).encode()).hexdigest()[:12]
                )
                known = Path(truth).absolute() if truth else None
                entries.append(Entry(name, folder, settings, rounds or checked.rounds, known, only_experts))
    runs = list(spread(partial(play, threads=1 if on_cluster() else threads), entries, threads=1, batch=1))
    write_comparison(runs, out, list(dict.fromkeys(notes)))
    return runs


def _overrides(settings: Settings, changes: Mapping[str, Any]) -> list[str]:
    """A note, if a set-up that goes by the paper's name is not quite the paper's."""
    departures = [
        f"{name} is {getattr(settings, name)}, not {value}"
        for name, value in PAPER.items()
        if settings.preset == "paper" and name not in changes and getattr(settings, name) != value
    ]
    return (
        [f"The project's settings override the paper preset: {'; '.join(departures)}."] if departures else []
    )


def _facts(settings: Settings) -> dict[str, str]:
    first, later = settings.first, settings.candidates
    return facts(settings) | {
        "New photos a round": f"{later} a category"
        + ("" if first == later else f", but {first} in the first"),
        "Answers a photo": str(settings.answers_per_photo or "until settled"),
    }


def play(entry: Entry, threads: int | None = None) -> Run:
    resumed = (entry.folder / SETTINGS_FILE).exists()
    with Project(entry.folder) if resumed else Project.create(entry.folder, **entry.settings) as project:
        inputs = Inputs(project.settings, project.folder)
        truth = read_labels_of(entry.truth, project.settings.categories) if entry.truth else inputs.truth

        def note(done: Round) -> None:
            log.info("%s, seed %d, round %d: F %.3f", entry.name, project.settings.seed, done.round, done.f)
            if truth:
                origins = {name: inputs.origin(photo) for name, photo in project.store.photos().items()}
                accuracy = label_accuracy(project.labels(), truth, origins)
                project.store.save_label_accuracy(done.round, accuracy)

        project.run(entry.rounds, threads=threads, on_round=note)
        accuracy = project.store.label_accuracies()
        rows = [round_row(done, label_accuracy=accuracy[done.round]) for done in project.status().rounds]
        return Run(
            entry.name,
            rows[: entry.rounds],
            worker_rows(project, merged_labels(project)),
            entry.experts,
            _facts(project.settings),
            categories=len(project.settings.categories),
        )


def label_accuracy(labels: Labels, truth: Labels, origins: Mapping[str, Path]) -> float | None:
    """A label is right if it rightly has no box, or if its surest box matches a true one."""
    true_photos = ByTrailingPath((photo.name, photo) for photo in truth.photos)
    right = []
    for photo in labels.photos:
        true_photo = true_photos.find(origins[photo.name])
        for category in photo.checked or () if true_photo else ():
            assert true_photo
            ours, true = (
                [o.box for o in photo.objects(category) if not o.ignore],
                true_photo.objects(category),
            )
            if not ours:
                right.append(all(o.ignore for o in true))
            elif (verdict := match(np.array(ours[:1], np.float32), true)[0]) >= 0:
                right.append(verdict == 1)
    return fmean(right) if right else None
