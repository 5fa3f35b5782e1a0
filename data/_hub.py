"""Pretrained weights, from the Hugging Face Hub or a folder. Only safetensors are read: they run no code."""

import os
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError

FOLDER_VARIABLE = "OBJECTWISE_WEIGHTS"  # Names a folder with OWNER/NAME/ below it, for machines with no network.
WEIGHTS_FILE = "model.safetensors"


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

    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, file)  # Spares a request at every start.
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, file))
    except huggingface_hub.errors.HFValidationError as error:
        raise UserError(f"{repository}: no such folder of weights. Give one, or a Hub name like OWNER/NAME.") from error
    except (OSError, huggingface_hub.errors.EntryNotFoundError) as error:
        raise UserError(
            f"{repository}: {file} is not in the cache, and could not be downloaded ({type(error).__name__}). Download "
            f"config.json and {WEIGHTS_FILE} from https://huggingface.co/{repository}/tree/main into "
            f"DIR/{repository}/, and set {FOLDER_VARIABLE}=DIR."
        ) from error


def read_weights(source: str) -> dict[str, np.ndarray]:
    """Returns the arrays of a folder's or a repository's `model.safetensors`, by name."""
    import safetensors.numpy

    path = locate(source, WEIGHTS_FILE)
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise UserError(f"{path}: damaged, or not a safetensors file. Delete it and download it again.") from error
