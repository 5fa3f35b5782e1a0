"""Imports TensorFlow with the defaults that suit a program. A library import must not set them."""

import os
import sys

from absl import logging


def start_tensorflow() -> None:
    if "tensorflow" in sys.modules:
        return
    verbose = logging.get_verbosity() >= logging.DEBUG
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if verbose else "3")
    # Keeps freed memory. Otherwise every step asks the system for its buffers anew, and pays for each page.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # So that `evaluate` can run beside `train`.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "0":  # Its start-up banners ignore that level.
                os.dup2(nowhere.fileno(), 2)
            import tensorflow  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    from objectwise.runner._devices import warn_of_unused_gpu

    warn_of_unused_gpu()
