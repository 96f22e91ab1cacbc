"""Prints the requirements of one extra in pyproject.toml, or with `base` those of building and running.

With `oldest`, it pins all that users install to the lower bounds.
"""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
project = settings["project"]
groups = project["optional-dependencies"] | {
    "base": ["cmake>=3.20", "ninja", *settings["build-system"]["requires"], *project["dependencies"]]
}
for_users = [*project["dependencies"], *groups["dask"], *groups["video"]]
groups["oldest"] = [requirement.replace(">=", "==") for requirement in for_users]
print(*groups[sys.argv[1]], sep="\n")
