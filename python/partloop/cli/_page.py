"""Serving the owner's page while a command works."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from partloop.loop.project import Project

T = TypeVar("T")


class Attend(Protocol):
    def __call__(self, work: Callable[[int | None], T], rounds: int | None, /) -> T: ...


@contextmanager
def with_page(project: "Project", *, wanted: bool) -> Iterator[Attend]:
    """Gives a function that does `work(rounds)`. The page comes up when that first asks people for anything.

    Unless the page is `wanted`, a crowd that needs no server gets none.
    """
    if not wanted and project.settings.crowd not in ("me", "web", "mturk"):
        yield lambda work, rounds: work(rounds)
        return
    from partloop.loop.background import ForegroundRun
    from partloop.web.owner.site import OwnerSite

    with OwnerSite(project.folder) as site:
        site.runner = run = ForegroundRun(site.hosting)
        yield run.run
