"""`objectwise.load` and `objectwise.train`: the commands, from Python. `docs/python.md` explains them."""

import os
from typing import Any

from objectwise.api import _forks, app_lookup
from objectwise.api.predictor import Predictor
from objectwise.runner import App, cli

__all__ = ["Predictor", "load", "train"]


def load(model: str | os.PathLike[str] | None = None, *, app: App | None = None, **settings: Any) -> Predictor:
    """Returns a trained model that takes paths, pictures and arrays of any size.

    Args:
        model: a shipped model's name, a run folder or an export. With none, each picture goes to `tally_general` or
            `affinity_photos`, unless a setting belongs to one of them.
        app: the model's app, if that is one of your own.
        **settings: what `predict` takes as `--config.FIELD`, such as `num_slots` or `invert`.

    Example:
        >>> import numpy as np
        >>> load("rc_shapes", restarts=1)(np.eye(60, 90)).segmentation.shape
        (60, 90)
    """
    _forks.refuse_if_forked()
    if model is None:
        app, path, name = app_lookup.default(settings)
    else:
        path = name = os.path.expanduser(model)
        app = app or app_lookup.of_model(path)
    from objectwise.runner import trained  # Imports TensorFlow.

    keras_model, config, _ = trained.load(app, path, [f"--config.{key}={value}" for key, value in settings.items()])
    return Predictor(name, keras_model, config, app.task_for(config))


def train(
    app: str | App, data: str | os.PathLike[str] | None = None, *, run_dir: str | os.PathLike[str], **options: Any
) -> Predictor:
    """Runs `objectwise APP train`, or resumes its run, and returns the model as `load` does.

    Args:
        app: its name, such as "slot_attention".
        data: your own files, in place of the preset's data set.
        run_dir: where the run is kept.
        **options: the command's other flags, such as `preset` and `seed`, and settings, such as `num_slots`.
    """
    _forks.refuse_if_forked()
    app = app_lookup.named(app) if isinstance(app, str) else app
    fields = {field for preset in app.presets.values() for field in vars(preset)}
    arguments = [
        f"--config.{key}={value}" if key in fields else _flag(key, value)
        for key, value in ({"run_dir": run_dir, "data": data} | options).items()
        if value is not None
    ]
    flags = cli.parse(app, ["train", *arguments])
    flags.owns_process = False  # Ctrl-C must not end a notebook's kernel.
    import tensorflow  # noqa: F401  # Here, or the command would import it with the settings of a program.

    flags.run(app, flags)
    return load(flags.run_dir, app=app)


def _flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={value}"
