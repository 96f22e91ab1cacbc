"""Pretrained models on huggingface.co, each at a pinned revision."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from partloop.errors import PartloopError
from partloop.runtime.folders import cache_folder, can_write

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class HubModel:
    name: str
    revision: str
    offline_advice: str
    """What a user with no network can do."""
    megabytes: int | None = None
    """The size of the weights, where it is large enough to tell the user."""

    def fetch(self, file: str) -> Path:
        """The local copy of one of the model's files. The network is used only if there is none."""
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        shared, own = Path(constants.HF_HUB_CACHE), cache_folder() / "models"
        for folder in (shared, own):
            if isinstance(found := try_to_load_from_cache(self.name, file, folder, self.revision), str):
                return Path(found)
        size = f" ({self.megabytes} MB)" if self.megabytes and file.endswith(".safetensors") else ""
        log.info("Fetching %s of %s%s from huggingface.co; this happens once.", file, self.name, size)
        folder = shared if can_write(shared) else own
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision, cache_dir=folder))
        except Exception as error:  # The client's errors, and those of its HTTP library, share no base.
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise PartloopError(
                f"there is no copy of {self.name} here, and it could not be fetched from huggingface.co "
                f"({cause}). {self.offline_advice}"
            ) from error


def local_copy(name: str) -> Path | None:
    """Where $PARTLOOP_BACKBONE may hold the model: in a subfolder of its name, or as the path itself."""
    if not (chosen := os.environ.get("PARTLOOP_BACKBONE")):
        return None
    root = Path(chosen).expanduser().absolute()
    if (root / name).is_dir():
        return root / name
    holds_only_others = not (root / "model.safetensors").exists() and any(root.glob("*/*/model.safetensors"))
    return None if holds_only_others else root
