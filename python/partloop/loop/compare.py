"""Running a project under several set-ups and seeds, on a replayed or simulated crowd."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from partloop.crowd.replay import ByTrailingPath
from partloop.data.boxes import Box
from partloop.data.labels import Answer, Key, Labels
from partloop.data.tasks import OWNER, Response
from partloop.detector.matching import IGNORED, RIGHT, match
from partloop.errors import PartloopError
from partloop.loop.project import Project
from partloop.photos import content_hash
from partloop.project.history import Round
from partloop.project.inputs import Inputs, read_labels_of
from partloop.project.queries import merged_labels
from partloop.project.reporting import facts, round_row, worker_rows
from partloop.project.settings import PAPER, Settings, checked_settings
from partloop.project.settings_file import moved_paths, read_choices
from partloop.report import Run, WorkerRow, write_comparison
from partloop.runtime.files import write_atomically
from partloop.runtime.parallel import on_cluster, spread
from partloop.runtime.project_files import SETTINGS_FILE
from partloop.sources import Photo

log = logging.getLogger(__name__)
EXPERT_TASKS = 10
_LABELS = {".json", ".jsonl", ".csv", ".tsv", ".xml", ".txt", ".yaml", ".yml"}

FirstBox = tuple[Path, str, Box | None]
"""Where a photo came from, a category, and the surest box of its merged label."""


@dataclass(frozen=True, slots=True)
class Examples:
    """The labels that a project's owner gave, with which every run starts."""

    answers: Sequence[Answer]
    ignored_regions: dict[Key, tuple[Box, ...]]
    photos: Sequence[Photo]
    folder: Path


@dataclass(frozen=True, slots=True)
class Entry:
    """One seed of one set-up: all that another process needs to run it."""

    name: str
    folder: Path
    settings: Mapping[str, Any]
    examples: Examples
    rounds: int
    truth: Path | None
    experts: bool
    paper: bool
    """Whether the paper's scores lead."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A run's labels and workers after a round, for a later comparison with a truth or with fewer rounds."""

    labels: list[FirstBox]
    workers: list[WorkerRow]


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

    experts: run each again with only the workers who did ten tasks.
    truth: the search photos' true labels, which give the labels' accuracy.

    Each run starts with the labels that the owner gave. The project itself is not touched, and finished
    rounds are kept for as long as their inputs stay the same. Raises PartloopError if the crowd is live.
    """
    if not isinstance(project, Project):
        with Project(project) as opened:
            return compare(
                opened, setups, out, seeds=seeds, rounds=rounds, experts=experts, truth=truth, threads=threads
            )
    if not project.settings.is_rehearsal:
        raise PartloopError(
            "compare asks each question many times, so it needs a replay: or simulated: crowd"
        )
    out, examples = Path(out).absolute(), _examples(project)
    known = Path(truth).absolute() if truth else None
    if known:
        read_labels_of(known, project.settings.categories)  # A fault shows before the long work.
    base = moved_paths(read_choices(project.folder / SETTINGS_FILE), project.folder, out / "runs")
    base = {"questions": "one-category"} | base  # Only then does an answer cost the same in every set-up.
    checked = {name: checked_settings(base | dict(changes)) for name, changes in setups.items()}
    paper = all(settings.preset == "paper" for settings in checked.values())
    entries, notes = [], []
    for name, changes in setups.items():
        if not checked[name].is_rehearsal:
            raise PartloopError(f"the set-up {name} needs a replay: or simulated: crowd")
        notes += _overrides(checked[name], changes)
        inputs, last = _inputs_digest(checked[name], out / "runs", examples), rounds or checked[name].rounds
        for only_experts in (False, True) if experts else (False,):
            for seed in range(project.settings.seed, project.settings.seed + seeds):
                settings = (
                    base | {**changes, "seed": seed} | ({"min_tasks": EXPERT_TASKS} if only_experts else {})
                )
                chosen = checked_settings(settings).model_dump_json(exclude={"rounds"})
                folder = out / "runs" / _digest([chosen, inputs])
                entries.append(Entry(name, folder, settings, examples, last, known, only_experts, paper))
    runs = list(spread(partial(play, threads=1 if on_cluster() else threads), entries, threads=1, batch=1))
    write_comparison(runs, out, list(dict.fromkeys(notes)))
    return runs


def _examples(project: Project) -> Examples:
    answers = [answer for answer in project.store.answers() if answer.worker == OWNER]
    photos = project.store.photos()
    used = [photos[name] for name in dict.fromkeys(answer.image for answer in answers)]
    return Examples(answers, project.store.ignored_regions(), used, project.photo_folder.absolute())


def _digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _inputs_digest(settings: Settings, runs: Path, examples: Examples) -> str:
    """Changes with the release, the examples, or any file that the settings name."""
    named = (settings.source.partition(":")[2], settings.crowd.partition(":")[2], settings.test)
    # Relative paths start from a run's folder, which does not exist yet.
    places = [(runs / "run" / Path(name).expanduser()).resolve() for name in named if name]
    files = [
        # Photos are too many to read, so their sizes stand for them.
        (str(path.relative_to(place)), content_hash(path) if path.suffix in _LABELS else path.stat().st_size)
        for place in places
        for path in (sorted(place.rglob("[!.]*")) if place.is_dir() else [place])
        if path.is_file() and not path.is_relative_to(runs.parent.resolve())
    ]
    return _digest([version("partloop"), files, examples.answers, examples.ignored_regions])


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


def _facts(settings: Settings, examples: Examples) -> dict[str, str]:
    first, later = settings.first, settings.candidates
    return facts(settings) | {
        "New photos a round": f"{later} a category"
        + ("" if first == later else f", but {first} in the first"),
        "Answers a photo": str(settings.answers_per_photo or "until settled"),
        **({"Examples": f"{len(examples.photos)} photos"} if examples.photos else {}),
    }


def play(entry: Entry, threads: int | None = None) -> Run:
    resumed = (entry.folder / SETTINGS_FILE).exists()
    with Project(entry.folder) if resumed else Project.create(entry.folder, **entry.settings) as project:
        inputs, stopped = Inputs(project.settings, project.folder), ""

        def note(done: Round) -> None:
            score = done.unscored or f"F {done.f:.3f}"
            log.info("%s, seed %d, round %d: %s", entry.name, project.settings.seed, done.round, score)
            _save_snapshot(project, inputs, done.round)

        if not project.store.responses():
            _add_examples(project, entry.examples)
        finished = project.store.rounds()
        if finished and not _snapshot_file(project, finished[-1].round).exists():
            _save_snapshot(project, inputs, finished[-1].round)
        if len(finished) < entry.rounds:
            stopped = project.run(entry.rounds, threads=threads, on_round=note)

        truth = read_labels_of(entry.truth, project.settings.categories) if entry.truth else inputs.truth
        run = Run(entry.name, [], [], entry.experts, _facts(project.settings, entry.examples))
        for done in project.store.rounds()[: entry.rounds]:
            snapshot = TypeAdapter(Snapshot).validate_json(_snapshot_file(project, done.round).read_bytes())
            row = round_row(done, entry.paper, label_accuracy(snapshot.labels, truth) if truth else None)
            run = replace(run, rounds=[*run.rounds, row], workers=snapshot.workers)
        return replace(run, categories=len(project.settings.categories), stopped=stopped)


def _add_examples(project: Project, examples: Examples) -> None:
    for photo in examples.photos:
        project.photo_folder.mkdir(exist_ok=True)
        write_atomically(project.photo_folder / photo.file, (examples.folder / photo.file).read_bytes())
    with project.store.transaction():
        for photo in examples.photos:
            project.store.add_photo(photo)
        project.store.add_responses([Response.of(answer, bought=False) for answer in examples.answers])
        project.store.save_ignored_regions(examples.ignored_regions)


def _snapshot_file(project: Project, number: int) -> Path:
    return project.folder / f"round-{number}.json"


def _save_snapshot(project: Project, inputs: Inputs, number: int) -> None:
    photos = project.store.photos()
    labels = [
        (
            inputs.origin(photos[photo.name]),
            category,
            next((one.box for one in photo.objects(category) if not one.ignore), None),
        )
        for photo in project.labels().photos
        for category in photo.checked or ()
    ]
    snapshot = Snapshot(labels, worker_rows(project, merged_labels(project)))
    write_atomically(_snapshot_file(project, number), TypeAdapter(Snapshot).dump_json(snapshot))


def label_accuracy(labels: Sequence[FirstBox], truth: Labels) -> float | None:
    """A label is right if it rightly has no box, or if its surest box matches a true one."""
    true_photos = ByTrailingPath((photo.name, photo) for photo in truth.photos)
    right = []
    for origin, category, box in labels:
        if (true_photo := true_photos.find(origin)) is None:
            continue
        true = true_photo.objects(category)
        if box is None:
            right.append(all(one.ignore for one in true))
        elif (verdict := match([box], true)[0]) != IGNORED:
            right.append(verdict == RIGHT)
    return fmean(right) if right else None
