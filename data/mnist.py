"""MNIST's digits, from a folder of IDX files or from TFDS."""

import contextlib
import functools
import sys
from pathlib import Path

import numpy as np

from objectwise.data import idx
from objectwise.data.errors import UserError


def load_digits(split: str, mnist_dir: str | Path | None = None) -> idx.Digits:
    """Returns the `train`, `validation` or `test` digits. The last sixth of MNIST's training digits validate."""
    if split == "test":
        return _read("test", mnist_dir)
    images, labels = _read("train", mnist_dir)
    boundary = len(images) * 5 // 6
    part = slice(boundary) if split == "train" else slice(boundary, None)
    if not len(images[part]):
        raise UserError(f"{mnist_dir}: {len(images)} training digits are too few to split. Use more.")
    return idx.Digits(images[part], labels[part])


@functools.lru_cache(maxsize=2)
def _read(split: str, mnist_dir: str | Path | None) -> idx.Digits:
    if mnist_dir is not None:
        return idx.read_digits(Path(mnist_dir), "t10k" if split == "test" else "train")
    import tensorflow_datasets as tfds

    try:
        with contextlib.redirect_stdout(sys.stderr):  # TFDS prints its progress, and stdout is for results.
            whole = tfds.as_numpy(tfds.load("mnist", split=split, batch_size=-1))
    except Exception as error:  # TFDS passes on whatever its HTTP, checksum and file layers raise.
        raise UserError(
            f"MNIST could not be had through TFDS ({type(error).__name__}). Download train-images-idx3-ubyte.gz, "
            "train-labels-idx1-ubyte.gz, t10k-images-idx3-ubyte.gz and t10k-labels-idx1-ubyte.gz from "
            "https://storage.googleapis.com/cvdf-datasets/mnist/ into a folder, and pass --mnist_dir=FOLDER."
        ) from error
    return idx.Digits(whole["image"][..., 0], whole["label"].astype(np.uint8))
