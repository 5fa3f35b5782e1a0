"""Writes and reads exports: SavedModels that also say how to rebuild their Keras model."""

import errno
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.exported import snapshot, warmup
from objectwise.exported.folders import EXTRAS, OWN_WEIGHTS, RECORD, record_file, versions
from objectwise.exported.folders import locate as locate
from objectwise.models.core.base import Endpoint, Model, Tensors, graph_function
from objectwise.models.core.pretrained import StoredBackbone, backbone_of

FORMAT_VERSION = 1


def write(model: Model, record: Mapping[str, Any], base: Path) -> Path:
    """Writes the next version below `base`, whole or not at all, and returns its folder."""
    weights, endpoints = snapshot.named_weights(model), model.endpoints()
    root = tf.Module()
    root.weights = [variable.value for variable in weights.values()]
    own = _own_record(model)
    if backbone := backbone_of(model):
        root.backbone = [variable.value for variable in backbone.layer.weights]
        own["backbone"] = {"layer": snapshot.describe(backbone.layer), "weights": len(root.backbone)}
    signatures = {name: _signature(endpoint) for name, endpoint in endpoints.items()}
    with files.partial_folder(base) as partial:
        # Gradients are not served, and tracing the custom ones would only make the file larger.
        tf.saved_model.save(
            root, str(partial), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        )
        (partial / EXTRAS).mkdir()
        warmup.write(partial / EXTRAS, endpoints)
        files.write_json(partial / RECORD, {**record, **own})
        while True:
            folder = base / str(max(versions(base), default=0) + 1)
            try:
                files.publish(partial, folder)
                return folder
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # Otherwise another export took the number.
                    raise


def _own_record(model: Model) -> dict[str, Any]:
    names = list(snapshot.named_weights(model))
    return {"format_version": FORMAT_VERSION, "model": snapshot.describe(model), "weights": names}


def write_without_backbone(model: Model, record: Mapping[str, Any], folder: Path) -> None:
    """Writes a version folder that `read` takes, but TF Serving does not."""
    (folder / EXTRAS).mkdir(parents=True)
    np.savez(folder / OWN_WEIGHTS, *(variable.numpy() for variable in snapshot.named_weights(model).values()))
    files.write_json(folder / RECORD, {**record, **_own_record(model)})


def _signature(endpoint: Endpoint) -> Any:
    specs = {key: tf.TensorSpec((None, *x.shape[1:]), x.dtype, key) for key, x in endpoint.example.items()}
    specs |= {key: tf.TensorSpec(shape, specs[key].dtype, key) for key, shape in endpoint.free_shapes.items()}

    @graph_function
    def serve(**inputs: tf.Tensor) -> Tensors:
        # Outside Python, nothing compares a fed tensor with its signature unless the graph does.
        return endpoint.function(**{key: tf.ensure_shape(x, specs[key].shape, key) for key, x in inputs.items()})

    return serve.get_concrete_function(**specs)


def read(folder: Path) -> snapshot.Snapshot:
    record = files.read_versioned_json(record_file(folder), FORMAT_VERSION, (*snapshot.RECORD_KEYS, "weights"))
    stored, backbone = record.pop("backbone", None), None
    try:
        if (folder / OWN_WEIGHTS).exists():
            with np.load(folder / OWN_WEIGHTS) as archive:
                arrays = [archive[f"arr_{index}"] for index in range(len(record["weights"]))]
        else:
            arrays = _variables(folder, "weights", len(record["weights"]))
        if stored:
            backbone = StoredBackbone(stored["layer"], _variables(folder, "backbone", stored["weights"]))
    except (tf.errors.OpError, ValueError, LookupError, RuntimeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{folder}: its variables are damaged or missing. Copy or export it again.") from error
    return snapshot.Snapshot(folder, record, dict(zip(record["weights"], arrays, strict=True)), backbone)


def _variables(folder: Path, attribute: str, count: int) -> list[np.ndarray]:
    # TensorFlow takes a checkpoint's path as a pattern, and has no way to name one such as `served [1]`.
    with tempfile.TemporaryDirectory() as plain:
        for file in (folder / "variables").glob("variables.*"):
            shutil.copyfile(file, Path(plain, file.name))
        reader = tf.train.load_checkpoint(str(Path(plain, "variables")))
        return [reader.get_tensor(f"{attribute}/{index}/.ATTRIBUTES/VARIABLE_VALUE") for index in range(count)]
