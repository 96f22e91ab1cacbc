"""Opening the crowd that a project's settings name. From here on, only its capabilities matter."""

from collections.abc import Callable, Mapping, Set
from pathlib import Path

from partloop.crowd.model.crowd import ModelCrowd
from partloop.crowd.money import rehearsal_cents
from partloop.crowd.protocols import Crowd, CrowdStore
from partloop.crowd.replay import ReplayCrowd
from partloop.crowd.simulated import SimulatedCrowd, make_workers
from partloop.loop.networks import Networks, wording
from partloop.project.inputs import Inputs
from partloop.project.settings import Settings
from partloop.web.live import open_live_crowd


def open_crowd(
    settings: Settings,
    inputs: Inputs,
    folder: Path,
    store: CrowdStore,
    locate: Callable[[str], Path],
    networks: Networks,
    keywords: Callable[[], Mapping[str, Set[str]]],
) -> Crowd:
    """With a budget, a rehearsal is charged MTurk's price.

    `locate` gives the path that a photo came from, and `keywords` those that found each photo.
    """
    if settings.crowd == "model":
        wordings = {category: wording(settings, category) for category in settings.categories}
        return ModelCrowd(
            store, networks.open_vocabulary, settings.model_patches, wordings, keywords, networks.embed
        )
    cents = 0 if settings.budget is None else rehearsal_cents(settings.people)
    if inputs.recorded is not None:
        return ReplayCrowd(inputs.recorded, store, locate=locate, cents=cents)
    if inputs.truth is not None:
        wanted = settings.simulation
        workers = make_workers(wanted.workers, wanted.careless, wanted.mistakes, settings.seed)
        return SimulatedCrowd(
            inputs.truth, workers, store, seed=settings.seed, locate=locate, cents=cents, owner=wanted.owner
        )
    return open_live_crowd(settings.crowd, settings.people, folder, store)
