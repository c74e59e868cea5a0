"""Seeded inputs for the text, picture and audio models, in the order that each model takes them."""

import numpy as np

from engines import Array, Feeds

GPT2_LAYERS = 6


def _normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def _tokens(batch: int, length: int) -> Array:
    return np.random.default_rng(0).integers(1000, 20000, (batch, length), dtype=np.int64)


def cache_names(prefix: str) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(GPT2_LAYERS) for part in ("key", "value")]


def pictures(batch: int, height: int, width: int) -> Feeds:
    return {"pixel_values": _normal(batch, 3, height, width)}


def sentences(batch: int, length: int) -> Feeds:
    """Every sentence but the first ends in padding."""
    mask = np.ones((batch, length), np.int64)
    mask[1:, length // 2 :] = 0
    return {"input_ids": _tokens(batch, length), "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def gpt2_step(batch: int, length: int, past: int) -> Feeds:
    """If there is a past, it starts with padding in every sequence but the first."""
    mask = np.ones((batch, past + length), np.int64)
    mask[1:, : past // 2] = 0
    cache = {name: _normal(batch, 12, past, 64, seed=seed) for seed, name in enumerate(cache_names("past"))}
    return {"input_ids": _tokens(batch, length), "attention_mask": mask, **cache}


def spectrograms(batch: int) -> Feeds:
    return {"input_features": _normal(batch, 80, 3000) / 2}


def whisper_step(batch: int, length: int, frames: int) -> Feeds:
    return {"input_ids": _tokens(batch, length), "encoder_hidden_states": _normal(batch, frames, 384)}
