"""Merging and checking a project's labels for the page. Run as a module, it pickles them to standard output.

A large project gets such a process. SQLite gives up the interpreter at every row, so a second thread that
computed in Python would make a run's reads, and every answer that waits for them, hundreds of times slower.
"""

import pickle
import sys
from pathlib import Path

from partloop.errors import PartloopError
from partloop.project.folder import ProjectFolder
from partloop.project.photo_index import Opinions
from partloop.web.owner.commands import Commands

_FEW_RESPONSES = 500


def read_opinions(project: ProjectFolder, responses: int, commands: Commands) -> Opinions:
    """Raises PartloopError if the project cannot be read."""
    if responses <= _FEW_RESPONSES:
        return Opinions.of(project)
    output, fault = commands.run(__name__, project.folder)
    if fault:
        raise PartloopError(fault)
    opinions: Opinions = pickle.loads(output)
    return opinions


if __name__ == "__main__":
    try:
        with ProjectFolder(Path(sys.argv[1])) as opened:
            pickle.dump(Opinions.of(opened), sys.stdout.buffer)
    except PartloopError as error:
        sys.exit(str(error))
