"""What TensorFlow will compute on."""

import collections
import os
import platform
import shutil

import tensorflow as tf
from absl import logging


def describe_devices() -> str:
    """Returns the kinds of this machine's GPUs, or else of its processor."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    gpus = collections.Counter(found.get("device_name", "GPU") for found in details)
    return ", ".join(f"{count} × {name}" for name, count in gpus.items()) or f"CPU ({platform.machine()})"


def warn_of_unused_gpu() -> None:
    """TensorFlow's own warning is among the start-up messages that the commands silence."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not hidden and shutil.which("nvidia-smi") and not tf.config.list_physical_devices("GPU"):
        logging.warning(
            "This machine has NVIDIA's driver, but TensorFlow can use no GPU, so the CPU does the work. Install with "
            "`pip install '.[gpu]'`; --verbosity=1 shows the cause, and CUDA_VISIBLE_DEVICES=-1 silences this."
        )
