"""The owner's look at the labels that the crowd left in doubt."""

from contextlib import closing, suppress

from partloop.crowd.live import open_live_crowd
from partloop.crowd.tasks import Brief, Order, Task
from partloop.loop.desk import ReviewDesk
from partloop.loop.ledger import StoreLedger
from partloop.loop.project import Project
from partloop.loop.settings import About

_NOTE = "The dashed boxes are the crowd's. Where there is none, the crowd found no object."


def review(project: Project, count: int) -> tuple[int, int]:
    """Returns how many labels were offered, and how many the owner answered before finishing or Ctrl-C."""
    settings, store = project.settings, project.store
    with project.locked():
        photos = store.photos()
        tasks = [
            Task(name, category, project.path_of(name), (photos[name].width, photos[name].height), 1, boxes)
            for name, category, _, boxes in project.doubtful(count)
        ]
        briefs = {
            task.category: Brief(
                f"{settings.about.get(task.category, About()).description}\n\n{_NOTE}".strip()
            )
            for task in tasks
        }
        desk = ReviewDesk(store)
        if tasks:
            crowd = open_live_crowd("me", settings.people, project.folder, desk, StoreLedger(store, 0))
            with suppress(KeyboardInterrupt), closing(crowd):
                crowd.ask(Order(tasks, briefs))
    return len(tasks), len(desk.answers)
