"""Checks that the installed partloop came from a whole wheel. Run it outside the checkout's environment."""

from importlib import import_module, metadata
from pathlib import Path

import partloop

installed = Path(partloop.__file__).parent
source = Path(__file__).resolve().parents[1] / "python" / "partloop"
assert installed.parent.name == "site-packages", installed

# Among these are the type stubs, the task page and the report's templates.
for file in source.rglob("*.*"):
    if file.suffix not in (".pyc", ".so"):
        assert (installed / file.relative_to(source)).is_file(), f"the wheel lacks {file}"
for stub in installed.glob("*.pyi"):
    import_module(f"partloop.{stub.stem}")

wheel = metadata.distribution("partloop")
assert "Eigen" in wheel.read_text("licenses/NOTICE")
assert "Wenzel Jakob" in wheel.read_text("licenses/LICENSE.pybind11")
assert not [file for file in wheel.files if file.suffix in (".a", ".hpp", ".cmake")]
print(f"partloop {wheel.version} is whole")
