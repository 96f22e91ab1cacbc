"""A backbone's own graph as a part of the detector's, in standard operators."""

from collections.abc import Callable

import onnx
from onnx import NodeProto, compose, helper, inliner, version_converter

from partloop.backbone import Backbone
from partloop.backbone.network import MAP_PREFIX
from partloop.errors import PartloopError
from partloop.export.tracing import FLOAT, Tensor, current_graph, op

OPSET = 18
_STANDARD = ("", "ai.onnx")
_PREFIX = "backbone/"


class Network:
    """The backbone's graph, cut down to its first `maps` feature maps."""

    def __init__(self, backbone: Backbone, maps: int) -> None:
        self._name = backbone.name
        model = onnx.load_from_string(backbone.export())
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in model.graph.initializer):
            raise self._refusal("keeps its weights in another file; save it as one file")
        if model.functions:
            model = inliner.inline_local_functions(model)
        version = max(opset.version for opset in model.opset_import if opset.domain in _STANDARD)
        if version < OPSET:
            try:
                model = version_converter.convert_version(model, OPSET)
            except RuntimeError as error:
                raise self._refusal(f"has opset {version}; save it with opset {OPSET} or later") from error
        self.opset = max(version, OPSET)
        others = [end.name for end in model.graph.output if end.name.startswith(MAP_PREFIX)]
        self._outputs = [_PREFIX + name for name in ["grid", *others][:maps]]
        self._graph = compose.add_prefix_graph(model.graph, _PREFIX, inplace=True)

    def maps(self, pixels: Tensor, patches: Tensor) -> list[Tensor]:
        """Adds the network to the graph being traced. It can be called once."""
        graph, needed, nodes = current_graph(), set(self._outputs), []
        for node in reversed(self._graph.node):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(name for inner in _with_subgraphs(node) for name in inner.input)
        # Runtimes optimise a layer only if its weights lie in the same subgraph.
        graph.initializer.extend(tensor for tensor in self._graph.initializer if tensor.name in needed)
        _alias(pixels, _PREFIX + "pixels")
        _alias(patches, _PREFIX + "patches")
        for node in reversed(nodes):
            if node.domain == "com.microsoft" and node.op_type in _SPELT_OUT and _is_plain(node):
                _alias(_SPELT_OUT[node.op_type](node), node.output[0])
                continue
            for inner in _with_subgraphs(node):
                if inner.domain not in _STANDARD:
                    raise self._refusal(f"uses {inner.domain}.{inner.op_type}, which is no standard operator")
            graph.node.append(node)
        return [Tensor(name, FLOAT) for name in self._outputs]

    def _refusal(self, reason: str) -> PartloopError:
        return PartloopError(f"cannot export to ONNX: the backbone {self._name} {reason}")


def _with_subgraphs(node: NodeProto) -> list[NodeProto]:
    inside = [inner for attribute in node.attribute for inner in attribute.g.node]
    return [node, *(deeper for inner in inside for deeper in _with_subgraphs(inner))]


def _alias(tensor: Tensor, name: str) -> None:
    current_graph().node.append(helper.make_node("Identity", [tensor.name], [name]))


def _is_plain(node: NodeProto) -> bool:
    """Whether it has no mask, bias or other option, as in the graphs that partloop builds."""
    options = {attribute.name for attribute in node.attribute} - {"num_heads"}
    return not options and len(node.input) in (1, 3) and len(node.output) == 1


def _gelu(node: NodeProto) -> Tensor:
    """In the form that ONNX Runtime fuses again."""
    values = Tensor(node.input[0], FLOAT)
    return values * (op("Erf", values / 2**0.5) + 1) * 0.5


def _attention(node: NodeProto) -> Tensor:
    heads = helper.get_node_attr_value(node, "num_heads")
    query, key, value = (Tensor(name, FLOAT).reshape(0, 0, heads, -1) for name in node.input)
    query = query / op("Sqrt", query.size(3).to(FLOAT))
    shares = op("Softmax", query.transpose(0, 2, 1, 3) @ key.transpose(0, 2, 3, 1), axis=3)
    return (shares @ value.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3).reshape(0, 0, -1)


_SPELT_OUT: dict[str, Callable[[NodeProto], Tensor]] = {"Gelu": _gelu, "MultiHeadAttention": _attention}
