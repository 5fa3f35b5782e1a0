"""MNIST's digits, from a folder of IDX files or from TFDS."""

import functools
from pathlib import Path

from objectwise.data.errors import UserError
from objectwise.data.readers import idx, public


def load_digits(split: str, mnist_dir: str | Path | None = None) -> idx.Digits:
    """Returns the `train`, `validation` or `test` digits. The last sixth of MNIST's training digits validate."""
    if split == "test":
        return _read("test", mnist_dir)
    images, labels = _read("train", mnist_dir)
    part = public.part_for(split, len(images))
    if not len(images[part]):
        raise UserError(f"{mnist_dir}: {len(images)} training digits are too few to split. Use more.")
    return idx.Digits(images[part], labels[part])


@functools.lru_cache(maxsize=2)
def _read(split: str, mnist_dir: str | Path | None) -> idx.Digits:
    if mnist_dir is not None:
        return idx.read_digits(Path(mnist_dir), "t10k" if split == "test" else "train")
    cure = (
        "Download train-images-idx3-ubyte.gz, train-labels-idx1-ubyte.gz, t10k-images-idx3-ubyte.gz and "
        "t10k-labels-idx1-ubyte.gz from https://storage.googleapis.com/cvdf-datasets/mnist/ into a folder, and pass "
        "--mnist_dir=FOLDER."
    )
    images, labels = public.download("mnist", split, "MNIST", cure)
    return idx.Digits(images[..., 0], labels)
