"""Training a whole model: it joins the detector and the context stages."""

from partloop.training.trainer import Trainer, train

__all__ = ["Trainer", "train"]
