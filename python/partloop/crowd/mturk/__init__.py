"""Amazon Mechanical Turk, or any server with its API."""

from partloop.crowd.mturk.crowd import MTurkCrowd

__all__ = ["MTurkCrowd"]
