"""A project, and all that users can do with one."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from partloop.data.labels import Labels
from partloop.project import queries
from partloop.project.folder import ProjectFolder, create_folder
from partloop.project.history import ModelInputs, Round
from partloop.runtime.threads import limit_blas

if TYPE_CHECKING:
    from partloop.project.importing import Imported


class Reviewed(NamedTuple):
    offered: int
    answered: int
    """Before the owner finished or pressed Ctrl-C."""
    has_news: bool
    """Whether there is anything new to train on."""


class Project(ProjectFolder):
    """Opens the project in `folder`. The stages are imported when they are needed, so that this is quick.

    Raises PartloopError if the folder is no project, or its settings are wrong, or its store is damaged.
    `run`, `import_labels` and `review` also raise it while another of them works on the project.
    """

    @classmethod
    def create(cls, folder: Path | str, *, examples: Path | str | None = None, **settings: Any) -> Self:
        """Start a project, and return it opened.

        examples: a few trusted boxes, as for `import_labels(examples=True)`.
        settings: those of partloop.toml, but relative paths start from the current folder.

        Raises PartloopError, and writes nothing, if a setting or a file that one names is unusable.
        """
        create_folder(Path(folder), settings, Path(examples) if examples else None)
        project = cls(folder)
        project.class_names()
        if examples:
            project.import_labels(examples, examples=True)
        return project

    def run(
        self,
        rounds: int | None = None,
        *,
        threads: int | None = None,
        on_round: Callable[[Round], object] = lambda _: None,
    ) -> str:
        """Go on until `rounds` are done in all, by default the setting of that name.

        `on_round` gets each finished round. Returns why it stopped early, or else "".
        Raises PartloopError if an input is unusable or a service is down. No answer is lost.
        """
        from partloop.loop.run import Run

        with self.locked(), limit_blas(threads):
            return Run(self, threads, on_round).until(self.settings.rounds if rounds is None else rounds)

    def keep_open(self) -> None:
        """Serve the task page with no tasks until Ctrl-C, for late answers and completion codes."""
        from partloop.web.crowd import WebCrowd

        with self.locked():
            crowd = WebCrowd(
                self.settings.people, self.folder, self.store, owner=self.settings.crowd != "web"
            )
            try:
                crowd.keep_open()
            except KeyboardInterrupt:
                pass
            finally:
                crowd.close(finished=False)

    def status(self) -> queries.Status:
        """The rounds, answers and money so far."""
        return queries.status(self)

    def write_report(self) -> Path:
        """Write report.html, and return its path."""
        from partloop.project.reporting import refresh_report

        return refresh_report(self)

    def labels(self) -> Labels:
        """The merged answers. Test photos are left out, as are those set aside or only assumed negative."""
        from partloop.project.exporting import exportable_labels

        return exportable_labels(self)

    def export(
        self,
        out: Path | str,
        format: str | None = None,
        *,
        split: Sequence[float] | None = None,
        seed: int = 0,
    ) -> Labels:
        """Write `labels()`, and return them. Photos that are lost are named in the result's `skipped`.

        format, split, seed: as for `write_labels`. By default the suffix decides the format.

        Raises PartloopError if there are no labels, or if `out` is a file that must not be replaced.
        """
        from partloop.project.exporting import export_labels

        return export_labels(self, Path(out), format, split, seed)

    def import_labels(
        self,
        path: Path | str,
        *,
        examples: bool = False,
        images: Path | None = None,
        subsets: Collection[str] | None = None,
        ids: Path | None = None,
    ) -> "Imported":
        """Add labels and their photos. People's labels are trusted; a model's become suggestions.

        examples: a photo says nothing about the categories that it has no box for.
        images: where the photos are, if not beside the labels.
        subsets: the splits to take. By default val and test are left out.
        ids: the labels that COCO results refer to.

        Raises PartloopError if the file cannot be read, or has none of the project's categories.
        """
        from partloop.project.importing import import_labels

        with self.locked():
            return import_labels(self, Path(path), examples, images=images, subsets=subsets, ids=ids)

    def review(self, count: int = 30) -> Reviewed:
        """Show the owner up to `count` labels in a browser, until they finish or press Ctrl-C."""
        from partloop.project.review import review_batch
        from partloop.web.live import open_live_crowd

        with self.locked():
            batch, before = review_batch(self, count), self.store.responses()
            if batch.requests:
                crowd, finished = open_live_crowd("me", self.settings.people, self.folder, self.store), False
                try:
                    crowd.ask(batch)
                    finished = True
                except KeyboardInterrupt:
                    pass
                finally:
                    crowd.close(finished=finished)
                self.store.save_labels(queries.merged_labels(self))
            after = self.store.responses()
        answered = {response.task.id for response in after[len(before) :] if not response.is_skip}
        return Reviewed(
            len(batch.requests), len(answered), ModelInputs.counting(after) != ModelInputs.counting(before)
        )
