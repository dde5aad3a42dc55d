"""Tests with a one-layer BERT of random weights, in which two words have the same embedding."""

import json
import math

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.mail.matching.synthetic_cases import train_matcher
from wenda_mail.matching.cases import Case
from wenda_mail.matching.embeddings import EmbeddingModelError, load_encoder

VOCABULARY = ["[UNK]", "refund", "reimbursement", "password", "timetable", "invoice"]
HIDDEN_SIZE = 16
HEAD_COUNT = 2
LAYER_PREFIX = "encoder.layer.0."
EMBEDDING_TABLES = [f"embeddings.{kind}_embeddings.weight" for kind in ("word", "position", "token_type")]
ATTENTION_PROJECTIONS = ["attention.self.query", "attention.self.key", "attention.self.value"]


@pytest.fixture(scope="module")
def weights():
    shapes = dict.fromkeys(EMBEDDING_TABLES, (9, HIDDEN_SIZE))
    for name in [*ATTENTION_PROJECTIONS, "attention.output.dense", "intermediate.dense", "output.dense"]:
        shapes[f"{LAYER_PREFIX}{name}.weight"] = (HIDDEN_SIZE, HIDDEN_SIZE)
        shapes[f"{LAYER_PREFIX}{name}.bias"] = (HIDDEN_SIZE,)
    for name in ("embeddings", f"{LAYER_PREFIX}attention.output", f"{LAYER_PREFIX}output"):
        shapes |= {f"{name}.LayerNorm.weight": (HIDDEN_SIZE,), f"{name}.LayerNorm.bias": (HIDDEN_SIZE,)}
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    word_table = weights[EMBEDDING_TABLES[0]]
    word_table[VOCABULARY.index("reimbursement")] = word_table[VOCABULARY.index("refund")]
    return weights


@pytest.fixture(scope="module")
def model_directory(weights, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    save_file(weights, directory / "model.safetensors")
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "hidden_size": HIDDEN_SIZE,
        "num_hidden_layers": 1,
        "num_attention_heads": HEAD_COUNT,
    }
    (directory / "config.json").write_text(json.dumps(config))
    token_ids = {word: index for index, word in enumerate(VOCABULARY)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "unk_token": "[UNK]", "vocab": token_ids},
    }
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(directory)


def compute_reference_embedding(weights, text):
    """Run the model one token and one attention head at a time, with the exact GELU."""

    def apply_linear(name, vector):
        return weights[f"{LAYER_PREFIX}{name}.weight"] @ vector + weights[f"{LAYER_PREFIX}{name}.bias"]

    def apply_layer_norm(name, vector):
        standardized = (vector - vector.mean()) / vector.std()
        return standardized * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    word_table, position_table, type_table = (weights[name] for name in EMBEDDING_TABLES)
    states = [
        apply_layer_norm(
            "embeddings", word_table[VOCABULARY.index(word)] + position_table[index] + type_table[0]
        )
        for index, word in enumerate(text.split())
    ]
    queries, keys, values = (
        np.array([apply_linear(name, state) for state in states]) for name in ATTENTION_PROJECTIONS
    )
    output_sum = 0
    for state, query in zip(states, queries, strict=True):
        context = []
        for head in np.split(np.arange(HIDDEN_SIZE), HEAD_COUNT):
            attention = np.exp(keys[:, head] @ query[head] / math.sqrt(len(head)))
            context.extend(attention @ values[:, head] / attention.sum())
        state += apply_linear("attention.output.dense", context)
        state = apply_layer_norm(f"{LAYER_PREFIX}attention.output", state)
        activations = [
            x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in apply_linear("intermediate.dense", state)
        ]
        output_sum += apply_layer_norm(
            f"{LAYER_PREFIX}output", state + apply_linear("output.dense", activations)
        )
    return output_sum / np.linalg.norm(output_sum)


def test_the_encoder_agrees_with_the_reference_implementation(model_directory, weights):
    texts = ["refund password invoice", "timetable", "invoice refund timetable"]
    expected = np.array([compute_reference_embedding(weights, text) for text in texts])
    assert load_encoder(model_directory)(texts) == pytest.approx(expected, abs=2e-3)


def test_a_synonym_matches_the_entry_through_its_embedding(model_directory):
    cases = [Case(word, word) for word in ("password", "timetable", "invoice", "refund")]
    lexical_result = train_matcher(cases).match("reimbursement")
    semantic_result = train_matcher(cases, semantic_model=model_directory).match("reimbursement")
    assert semantic_result.matches[0].faq_id == "refund"
    assert semantic_result.matches[0].score > lexical_result.matches[0].score + 0.1


def test_the_error_for_an_empty_directory_names_the_missing_file(tmp_path):
    with pytest.raises(EmbeddingModelError, match=r"config\.json"):
        load_encoder(str(tmp_path))
