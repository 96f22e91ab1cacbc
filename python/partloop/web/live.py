"""Opening a crowd of real people by its name."""

from pathlib import Path

from partloop.crowd.protocols import Crowd, CrowdStore
from partloop.crowd.settings import CrowdSettings


def open_live_crowd(kind: str, settings: CrowdSettings, folder: Path, store: CrowdStore) -> Crowd:
    """`kind` is "me", "web", "mturk" or "label-studio". Only that crowd's libraries are loaded."""
    if kind == "mturk":
        from partloop.crowd.mturk import MTurkCrowd
        from partloop.web.hits import HitPages

        return MTurkCrowd(settings, folder, store, HitPages(settings, store))
    if kind == "label-studio":
        from partloop.crowd.label_studio import LabelStudioCrowd

        return LabelStudioCrowd(folder / "label-studio", store)
    from partloop.web.crowd import WebCrowd

    return WebCrowd(settings, folder, store, owner=kind == "me")
