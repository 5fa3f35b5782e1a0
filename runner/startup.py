"""Imports TensorFlow with the defaults that suit a program. A library import must not set them."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator

from absl import logging

# Keras imports these, where it finds them, for wrappers, data frames and plots that none of our apps asks of it.
_KERAS_EXTRAS = ("sklearn", "pandas", "matplotlib")
_only_our_apps = False


def take_over_process() -> None:
    """Allows savings that hold for the whole process. A user's own program may need all of Keras."""
    global _only_our_apps
    _only_our_apps = True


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
            with _quick_imports():
                if _only_our_apps:  # Imported before TensorFlow, TFP loads only the part that the models use.
                    from tensorflow_probability import distributions

                    _ = distributions.Normal
                import tensorflow  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    from objectwise.runner.devices import warn_of_unused_gpu

    warn_of_unused_gpu()


def expect_one_call() -> None:
    """Optimising a graph takes longer than running it on one image. The switch is for the whole process."""
    if _only_our_apps:
        import tensorflow as tf

        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Modules are never garbage, so the collector need not search them, now or at exit."""
    hidden = [name for name in _KERAS_EXTRAS if _only_our_apps and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
