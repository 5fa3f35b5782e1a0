"""Writes a DINOv2 of one block with random weights, as the Hugging Face Hub lays one out."""

import json

import numpy as np
from safetensors.numpy import save_file


def write_dinov2(folder, width=16, registers=0):
    """Its block changes little, so patches of one colour are alike, and those of two colours are not."""
    rng = np.random.default_rng(0)

    def normal(scale, *shape):
        return (scale * rng.normal(size=shape)).astype("float32")

    weights = {
        "embeddings.cls_token": normal(1, 1, 1, width),
        "embeddings.position_embeddings": normal(0.01, 1, 1 + 4 * 4, width),
        "embeddings.patch_embeddings.projection.weight": normal(0.003, width, 3, 1, 1).repeat(14, 2).repeat(14, 3),
        "embeddings.patch_embeddings.projection.bias": normal(0.01, width),
    } | ({"embeddings.register_tokens": normal(1, 1, registers, width)} if registers else {})
    block = "encoder.layer.0"
    dense = {f"attention.attention.{name}": (1, 1) for name in ("query", "key", "value")}
    for name, (rows, columns) in (
        dense | {"attention.output.dense": (1, 1), "mlp.fc1": (4, 1), "mlp.fc2": (1, 4)}
    ).items():
        weights[f"{block}.{name}.weight"] = normal(width**-0.5, rows * width, columns * width)
        weights[f"{block}.{name}.bias"] = normal(0.01, rows * width)
    for name in (f"{block}.norm1", f"{block}.norm2", "layernorm"):
        weights |= {f"{name}.weight": 1 + normal(0.1, width), f"{name}.bias": normal(0.01, width)}
    weights |= {f"{block}.layer_scale{number}.lambda1": normal(0.1, width) for number in (1, 2)}
    config = {"model_type": "dinov2_with_registers" if registers else "dinov2", "num_register_tokens": registers}
    config |= {
        "hidden_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "patch_size": 14,
        "image_size": 56,
    }
    folder.mkdir(parents=True)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder
