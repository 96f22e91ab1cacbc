"""What stays the same throughout a run."""

from dataclasses import dataclass

from partloop.labelling.fusion import FusionOptions
from partloop.loop.networks import Networks
from partloop.project.folder import ProjectFolder
from partloop.project.inputs import Inputs


@dataclass(frozen=True, slots=True)
class Setup:
    project: ProjectFolder
    inputs: Inputs
    options: FusionOptions
    networks: Networks
    threads: int | None

    @classmethod
    def of(cls, project: ProjectFolder, threads: int | None) -> "Setup":
        """Raises PartloopError if a file that the settings name is unusable."""
        inputs = Inputs(project.settings, project.folder)
        inputs.check()
        networks = Networks(project.settings, project.folder, threads)
        return cls(project, inputs, project.fusion_options(), networks, threads)


class Part:
    """Gives each part of a run short names for the setup."""

    def __init__(self, setup: Setup) -> None:
        self._project, self._settings, self._store = (
            setup.project,
            setup.project.settings,
            setup.project.store,
        )
        self._inputs, self._networks, self._threads = setup.inputs, setup.networks, setup.threads
        self._options, self._categories = setup.options, setup.options.categories
