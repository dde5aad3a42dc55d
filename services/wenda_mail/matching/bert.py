"""BERT inference in numpy, with mean pooling, for sentence embeddings. It needs the `semantic` extra."""

import json
from collections.abc import Sequence
from itertools import batched, groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

from wenda_mail.matching.sparse import Float32Array
from wenda_runtime.errors import InvalidValueError

MODEL_FILE_NAMES = ("config.json", "model.safetensors", "tokenizer.json")
MAX_TOKENS = 128
TEXT_BATCH_SIZE = 32


class BertEncoder:
    def __init__(self, model_directory: Path) -> None:
        config_path, weights_path, tokenizer_path = (model_directory / name for name in MODEL_FILE_NAMES)
        self._config = json.loads(config_path.read_text("utf-8"))
        if (self._config.get("model_type"), self._config.get("hidden_act")) != ("bert", "gelu"):
            raise InvalidValueError("faq.model_not_bert")
        with safe_open(weights_path, "numpy") as tensors:
            tensor_names = tensors.keys()
            self._weights: dict[str, Float32Array] = {
                name.removeprefix("bert."): tensors.get_tensor(name).astype(np.float32, copy=False)
                for name in tensor_names
            }
        tokenizer = Tokenizer.from_file(tokenizer_path)
        tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()

    def encode_texts(self, texts: Sequence[str]) -> Float32Array:
        """Return embeddings of unit norm, of shape (texts, hidden size).

        Each batch holds texts of equal token count, so it needs neither padding nor an attention mask.
        """
        token_ids = [self._tokenizer.encode(text).ids for text in texts]
        token_counts = list(map(len, token_ids))
        embeddings = np.empty((len(texts), self._config["hidden_size"]), np.float32)
        sorted_indices = sorted(range(len(texts)), key=token_counts.__getitem__)
        for _, indices in groupby(sorted_indices, key=token_counts.__getitem__):
            for batch in batched(indices, TEXT_BATCH_SIZE, strict=False):
                states = self._compute_hidden_states(np.array([token_ids[index] for index in batch]))
                embeddings[list(batch)] = states.mean(axis=1)
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
        return embeddings

    def _compute_hidden_states(self, token_ids: NDArray[np.int64]) -> Float32Array:
        """Return the last layer's output, of shape (texts, tokens, hidden size) (Devlin et al. 2019)."""
        states = (
            self._weights["embeddings.word_embeddings.weight"][token_ids]
            + self._weights["embeddings.position_embeddings.weight"][: token_ids.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._apply_layer_norm(states, "embeddings")
        for layer_index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{layer_index}"
            context = self._apply_self_attention(states, f"{layer}.attention.self")
            attention_output = self._apply_linear(context, f"{layer}.attention.output.dense")
            states = self._apply_layer_norm(states + attention_output, f"{layer}.attention.output")
            intermediate = _apply_gelu(self._apply_linear(states, f"{layer}.intermediate.dense"))
            feed_forward_output = self._apply_linear(intermediate, f"{layer}.output.dense")
            states = self._apply_layer_norm(states + feed_forward_output, f"{layer}.output")
        return states

    def _apply_self_attention(self, states: Float32Array, prefix: str) -> Float32Array:
        head_shape = (*states.shape[:2], self._config["num_attention_heads"], -1)
        queries, keys, values = (
            self._apply_linear(states, f"{prefix}.{projection}").reshape(head_shape).swapaxes(1, 2)
            for projection in ("query", "key", "value")
        )
        logits = queries @ keys.swapaxes(2, 3) * queries.shape[-1] ** -0.5
        exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
        context: Float32Array = exponentials / exponentials.sum(axis=-1, keepdims=True) @ values
        return context.swapaxes(1, 2).reshape(states.shape)

    def _apply_linear(self, states: Float32Array, prefix: str) -> Float32Array:
        outputs = states.reshape(-1, states.shape[-1]) @ self._weights[f"{prefix}.weight"].T
        return (outputs + self._weights[f"{prefix}.bias"]).reshape(*states.shape[:-1], -1)

    def _apply_layer_norm(self, states: Float32Array, prefix: str) -> Float32Array:
        centered = states - states.mean(axis=-1, keepdims=True)
        variances = (centered * centered).mean(axis=-1, keepdims=True)
        standardized = centered / np.sqrt(variances + self._config["layer_norm_eps"])
        scaled: Float32Array = standardized * self._weights[f"{prefix}.LayerNorm.weight"]
        return scaled + self._weights[f"{prefix}.LayerNorm.bias"]


def _apply_gelu(x: Float32Array) -> Float32Array:
    """Return the tanh approximation, which is within 0.0005 of the exact GELU and several times as fast."""
    activations: Float32Array = 0.5 * x * (1 + np.tanh(x * (0.7978846 + 0.0356774 * x * x)))
    return activations
