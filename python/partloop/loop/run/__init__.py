"""The rounds. This package moves the data of the loop's steps in and out of the store.

Each step starts from what is stored and ends in one transaction, so a run may be killed at any moment.
"""

from partloop.loop.run.rounds import Run

__all__ = ["Run"]
