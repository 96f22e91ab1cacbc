"""Recognising regions by what occurs with them."""

from partloop.context.aliases import Suggestion, read_aliases, suggest_aliases
from partloop.context.model import Accuracy, ContextModel, load
from partloop.context.training import train

__all__ = ["Accuracy", "ContextModel", "Suggestion", "load", "read_aliases", "suggest_aliases", "train"]
