"""`follow`: runs any IODINE model on video, in sequence mode."""

import argparse

from objectwise.runner import App, Command, commands
from objectwise.runner.startup import start_tensorflow


def _run(app: App, flags: argparse.Namespace) -> None:
    commands.require_paths(flags.input)
    start_tensorflow()
    from objectwise.models import IodineSequence
    from objectwise.runner import trained
    from objectwise.runner.tasks.segmentation.video import predictions

    model, config, _ = trained.load(app, flags.model, flags.overrides)
    sequence = model if isinstance(model, IodineSequence) else IodineSequence.from_still(model)
    commands.end_prediction(
        flags, predictions.write(sequence, flags.input, flags.output, commands.title_of(flags), config)
    )


COMMAND = Command("split video with a model of still images, one frame an iteration", commands.add_predict_flags, _run)
