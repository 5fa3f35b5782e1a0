"""Computes what training needs of each image once, and keeps it on disk for later runs."""

import hashlib
import os
import zipfile
from pathlib import Path

import numpy as np

from objectwise.data import files
from objectwise.data.example import Example
from objectwise.models import PhotoModel
from objectwise.runner.tracing import AnySize


class FeatureCache:
    """Files are named by all that they depend on, so none is ever stale, and any may be deleted."""

    def __init__(self, model: PhotoModel) -> None:
        self._compute = AnySize(lambda **batch: model.patch_inputs(batch))
        self._digest = hashlib.sha256(f"{type(model).__name__} {model.patches}".encode())
        for variable in model.pretrained.layer.weights:
            self._digest.update(variable.numpy().tobytes())

    @property
    def _folder(self) -> Path:
        folder = Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser() / "objectwise_features"
        files.make_folder(folder, "TFDS_DATA_DIR")
        return folder

    def __call__(self, inputs: Example) -> Example:
        digest = self._digest.copy()
        for key, array in sorted(inputs.items()):
            digest.update(f"{key} {array.shape}".encode() + array.tobytes())
        path = self._folder / f"{digest.hexdigest()[:32]}.npz"
        try:
            with np.load(path) as archive:
                return dict(archive)
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            computed = dict(sorted(self._compute(**inputs).items()))
        with files.whole_file(path, durable=False) as file:
            np.savez(file, allow_pickle=False, **computed)
        return computed
