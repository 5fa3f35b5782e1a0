"""Trained SavedModels with their cards. `load` turns one back into a trainable Keras model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from objectwise.exported.folders import locate, names, path

if TYPE_CHECKING:
    import keras

__all__ = ["load", "locate", "names", "path"]


def servable_names() -> list[str]:
    """Leaves out the models with a pretrained backbone, which have no SavedModel until `export` makes one."""
    return [name for name in names() if any(path(name).glob("[0-9]*/saved_model.pb"))]


def load(name: str | Path, **arguments: Any) -> "keras.Model":
    """Returns a shipped model, or the export at a path, as a trainable Keras model.

    Args:
        name: one of `names()`, an export's version folder, or the folder above it, which gives the newest version.
        **arguments: constructor arguments to change, such as `num_slots` or `restarts`.

    Example:
        >>> load("slot_attention_tetrominoes", num_slots=6).num_slots
        6
    """
    from objectwise.exported import saved_model  # Imports TensorFlow.

    return saved_model.read(locate(name)).rebuild(**arguments)
