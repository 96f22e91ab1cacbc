"""Opening a crowd of real people by its name."""

from pathlib import Path

from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tasks import Crowd, Desk, Ledger


def open_live_crowd(kind: str, settings: CrowdSettings, folder: Path, desk: Desk, ledger: Ledger) -> Crowd:
    """`kind` is "me", "web", "mturk" or "label-studio". Only that crowd's libraries are loaded."""
    if kind == "mturk":
        from partloop.crowd.mturk import MTurkCrowd

        return MTurkCrowd(settings, folder, desk, ledger)
    if kind == "label-studio":
        from partloop.crowd.label_studio import LabelStudioCrowd

        return LabelStudioCrowd(folder / "label-studio", desk)
    from partloop.crowd.web import WebCrowd

    return WebCrowd(settings, folder, desk, ledger, owner=kind == "me")
