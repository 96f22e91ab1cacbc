"""A small multilingual sentence encoder (Reimers and Gurevych 2020), run by ONNX Runtime."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from partloop.backbone.graph import Graph, Weights, ints
from partloop.backbone.hub import HubModel
from partloop.backbone.runtime import start_session

ENCODER = HubModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "Give a word2vec or GloVe file with --vectors, or use --pairwise one-hot, which needs no words.",
)
_VOCABULARY = "embeddings.word_embeddings.weight"
_LAYERS = _HEADS = 12
_CHANNELS = 384
_EPSILON = 1e-12
_MOST_TOKENS = 128
_START, _END, _UNKNOWN = 0, 2, 3


def encode(texts: Sequence[str]) -> NDArray[np.float32]:
    """The mean of each text's last-layer tokens."""
    tokenizer = SentencePieceProcessor(str(ENCODER.fetch("sentencepiece.bpe.model")))
    with safe_open(ENCODER.fetch("model.safetensors"), "numpy") as file:
        # The vocabulary is four fifths of the file, so only the rows that are needed are read.
        vocabulary = file.get_slice(_VOCABULARY)
        weights = {name: file.get_tensor(name) for name in file.offset_keys() if name != _VOCABULARY}
        session = start_session(_build(weights).serialised(), threads=1)
        vectors = []
        for text in texts:
            pieces = tokenizer.encode(text)[:_MOST_TOKENS]
            # The network's vocabulary is the tokenizer's moved up by one, after its own special tokens.
            tokens = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
            embedded = np.concatenate([vocabulary[token : token + 1] for token in tokens])
            embedded += weights["embeddings.position_embeddings.weight"][: len(tokens)]
            embedded += weights["embeddings.token_type_embeddings.weight"][0]
            vectors.append(session.run(None, {"embedded": embedded})[0])
    return np.array(vectors, np.float32)


def _build(weights: Weights) -> Graph:
    graph = Graph()
    tokens = graph.input("embedded", TensorProto.FLOAT, ["tokens", _CHANNELS])
    tokens = graph.layer_norm(tokens, weights, "embeddings.LayerNorm", _EPSILON)

    def output(tokens: str, change: str, layer: str) -> str:
        total = graph.add("Add", tokens, graph.linear(change, weights, f"{layer}.output.dense"))
        return graph.layer_norm(total, weights, f"{layer}.output.LayerNorm", _EPSILON)

    for depth in range(_LAYERS):
        layer = f"encoder.layer.{depth}"
        change = graph.attention(tokens, weights, f"{layer}.attention.self", _HEADS)
        tokens = output(tokens, change, f"{layer}.attention")
        change = graph.gelu(graph.linear(tokens, weights, f"{layer}.intermediate.dense"))
        tokens = output(tokens, change, layer)
    graph.output("vector", graph.add("ReduceMean", tokens, ints(0), keepdims=0), [_CHANNELS])
    return graph
