"""Labelled images that TFDS downloads."""

import contextlib
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example

_NETWORK = ("requests", "urllib")


def download(name: str, split: str, title: str, cure: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the images [N,H,W,C] and labels [N] of one of TFDS's splits."""
    import tensorflow_datasets as tfds

    try:
        with contextlib.redirect_stdout(sys.stderr):  # TFDS prints its progress, and stdout is for results.
            whole = tfds.as_numpy(tfds.load(name, split=split, batch_size=-1))
    except Exception as error:  # TFDS passes on whatever its HTTP, checksum and file layers raise.
        of_network = isinstance(error, tfds.download.DownloadError) or type(error).__module__.startswith(_NETWORK)
        fault = "could not be downloaded, so check the connection" if of_network else "could not be prepared by TFDS"
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 200)
        raise UserError(f"{title} {fault} ({cause}). {cure}") from error
    return whole["image"], whole["label"].astype(np.uint8)


def part_for(split: str, count: int) -> slice:
    """Returns which of `count` examples a split has. The last sixth of the training examples validate."""
    return {"train": slice(count * 5 // 6), "validation": slice(count * 5 // 6, None), "test": slice(None)}[split]


def examples(name: str, split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
    cure = "--data takes a folder of its images instead."
    images, labels = download(name, "test" if split == "test" else "train", name, cure)
    part = part_for(split, len(images))
    return ({"image": image, "class": label} for image, label in zip(images[part], labels[part], strict=True))
