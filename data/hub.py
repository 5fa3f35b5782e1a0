"""Pretrained weights, from the Hugging Face Hub or a folder. Only safetensors are read: they run no code."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError

FOLDER_VARIABLE = "OBJECTWISE_WEIGHTS"  # Names a folder with OWNER/NAME/ below it, for machines with no network.
WEIGHTS_FILE = "model.safetensors"
# A commit of each repository that the manual names, so that a change upstream changes nobody's results.
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-with-registers-small": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}


def locate(source: str, file: str) -> Path:
    """Returns one file of `source`: a folder, or a repository such as `facebook/dinov2-small`, fetched only once."""
    folders = [Path(source).expanduser()]
    if os.environ.get(FOLDER_VARIABLE):
        folders.append(Path(os.environ[FOLDER_VARIABLE]) / source)
    for folder in folders:
        if folder.is_dir():
            if not (folder / file).is_file():
                raise UserError(f"{folder}: lacks {file}. Copy it there from the model's page on huggingface.co.")
            return folder / file
    return _download(source, file)


def _download(repository: str, file: str) -> Path:
    import huggingface_hub  # Slow to import, and only pretrained models need it.

    revision = REVISIONS.get(repository, "main")
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(cached, str):  # Spares a request at every start.
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision))
    except huggingface_hub.errors.HFValidationError as error:
        raise UserError(f"{repository}: no such folder of weights. Give one, or a Hub name like OWNER/NAME.") from error
    except Exception as error:  # The Hub's client passes on whatever its HTTP library raises.
        raise UserError(
            f"{repository}: {file} is not in the cache, and could not be downloaded ({type(error).__name__}). "
            f"Try again, or download config.json and {WEIGHTS_FILE} from "
            f"https://huggingface.co/{repository}/tree/{revision} into DIR/{repository}/, "
            f"and set {FOLDER_VARIABLE}=DIR."
        ) from error


def read_weights(source: str) -> dict[str, np.ndarray]:
    """Returns the arrays of a folder's or a repository's `model.safetensors`, by name."""
    import safetensors.numpy

    path = locate(source, WEIGHTS_FILE)
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise damaged(path, "safetensors") from error


def damaged(path: Path, kind: str) -> UserError:
    # In the cache, `path` is a link. The client would only make it again, to the same damaged file.
    behind = f" and {path.resolve()}" if path.is_symlink() else ""
    return UserError(f"{path}: damaged, or not a {kind} file. Delete it{behind}, and download it again.")


def digest(weights: Mapping[str, np.ndarray]) -> str:
    """Returns what tells these arrays from any others, however their file was written."""
    found = hashlib.sha256()
    for name in sorted(weights):
        found.update(name.encode())
        found.update(weights[name].data)
    return found.hexdigest()[:16]
