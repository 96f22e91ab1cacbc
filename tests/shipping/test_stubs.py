"""Each compiled module against its type stub: the same names, and the same parameters in the same order."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import partloop


def declared(body):
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id, node


def differences(body, compiled, prefix):
    stubs = dict(declared(body))
    for name in sorted(stubs.keys() ^ vars(compiled).keys()):
        if not name.startswith("_"):
            yield f"{prefix}.{name} is only in the {'stub' if name in stubs else 'module'}"
    for name in sorted(stubs.keys() & vars(compiled).keys()):
        node, real = stubs[name], getattr(compiled, name)
        if isinstance(node, ast.ClassDef):
            yield from differences(node.body, real, f"{prefix}.{name}")
        elif isinstance(node, ast.FunctionDef) and callable(real):
            signature = real.__doc__.splitlines()[0]
            taken = re.findall(r"(?:\(|, )(\w+): ", signature)
            written = [argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)]
            if taken != written:
                yield f"{prefix}.{name} takes {taken}, not {written}"


@pytest.mark.parametrize(
    "stub", sorted(Path(partloop.__file__).parent.glob("_[a-z]*.pyi")), ids=lambda s: s.stem
)
def test_the_stub_describes_the_module(stub):
    module = import_module(f"partloop.{stub.stem}")
    assert list(differences(ast.parse(stub.read_text()).body, module, stub.stem)) == []
