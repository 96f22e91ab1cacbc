"""Prints the requirements of one extra in pyproject.toml, or with `base` those of building and running."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
project = settings["project"]
groups = project["optional-dependencies"] | {
    "base": ["cmake>=3.20", "ninja", *settings["build-system"]["requires"], *project["dependencies"]]
}
print(*groups[sys.argv[1]], sep="\n")
