"""`stills`: runs a model of video on single images."""

import argparse
from typing import cast

from objectwise.runner import App, Command, ImageConfig, commands
from objectwise.runner.startup import start_tensorflow


def _run(app: App, flags: argparse.Namespace) -> None:
    commands.require_paths(flags.input)
    start_tensorflow()
    from objectwise.models import NeuralEmSequence
    from objectwise.runner import trained
    from objectwise.runner.tasks.segmentation import predictions

    model, config, _ = trained.load(app, flags.model, flags.overrides)
    title = commands.title_of(flags)
    still = model.still if isinstance(model, NeuralEmSequence) else model
    commands.end_prediction(
        flags, predictions.write(still, flags.input, flags.output, title, cast(ImageConfig, config))
    )


COMMAND = Command("split single images with a model of video", commands.add_predict_flags, _run)
