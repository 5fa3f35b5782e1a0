"""Gives the DINOv2 layer its published weights."""

import functools
import json
from pathlib import Path
from typing import Any

from objectwise.data import hub
from objectwise.data.errors import UserError
from objectwise.layers.dinov2 import DinoV2
from objectwise.models.core.pretrained import Fetched

DEFAULT_BACKBONE = "facebook/dinov2-small"


def pretrained_dinov2(source: str | Path = DEFAULT_BACKBONE, **keras_arguments: Any) -> DinoV2:
    """Returns a frozen `layers.DinoV2` with published weights, which are downloaded once and then cached.

    Args:
        source: a name on the Hugging Face Hub, such as `facebook/dinov2-base` or
            `facebook/dinov2-with-registers-small`, or a folder with its `config.json` and `model.safetensors`.
        **keras_arguments: such as `trainable=True`, to fine-tune it.
    """
    return _fetch(str(source), **keras_arguments).layer


def shared_dinov2(source: str) -> Fetched:
    """Returns the one copy that all models of a process use."""
    return _fetch_once(hub.locate(source, "config.json"), source)


@functools.lru_cache(maxsize=2)
def _fetch_once(config_file: Path, source: str) -> Fetched:
    return _fetch(source, dtype="float32")


def _fetch(source: str, **keras_arguments: Any) -> Fetched:
    file = hub.locate(source, "config.json")
    arguments: dict[str, Any] = {"trainable": False, "name": "dinov2", **_architecture(file)}
    layer = DinoV2(**arguments | keras_arguments)
    weights = hub.read_weights(source)
    try:
        layer.load_published(weights)
    except (KeyError, ValueError) as error:
        raise UserError(f"{source}: its weights do not fit its config.json. Download both again.") from error
    return Fetched(layer, hub.digest(weights))


def _architecture(file: Path) -> dict[str, int]:
    try:
        config = json.loads(file.read_bytes())
    except ValueError as error:
        raise hub.damaged(file, "JSON") from error
    try:
        if config["model_type"] not in ("dinov2", "dinov2_with_registers") or config.get("use_swiglu_ffn"):
            raise ValueError
        return {
            "width": config["hidden_size"],
            "depth": config["num_hidden_layers"],
            "heads": config["num_attention_heads"],
            "registers": config.get("num_register_tokens", 0),
            "patch_size": config["patch_size"],
            "table_size": config["image_size"] // config["patch_size"],
        }
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{file}: is not of a small, base or large DINOv2. Give one like {DEFAULT_BACKBONE}."
        ) from error
