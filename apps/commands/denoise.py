"""`denoise`: cleans images with a Tagger, and draws them without each group."""

import argparse

from objectwise.data.errors import UserError
from objectwise.runner import App, Command, ImageConfig, commands
from objectwise.runner.startup import start_tensorflow


def _flags(parser: argparse.ArgumentParser) -> None:
    commands.add_predict_flags(parser, exports=False)
    parser.add_argument("--remove", type=commands.integer_flag(0), metavar="SLOT", help="leave this slot's group out")


def _run(app: App, flags: argparse.Namespace) -> None:
    commands.require_paths(flags.input)
    start_tensorflow()
    from objectwise.models import Tagger
    from objectwise.runner import trained
    from objectwise.runner.tasks.segmentation import denoising

    model, config, _ = trained.load(app, flags.model, flags.overrides)
    if not (isinstance(model, Tagger) and isinstance(config, ImageConfig)):
        raise UserError(f"--model={flags.model}: a baseline has no groups. Give a Tagger.")
    slots = range(model.num_slots - model.num_groups, model.num_slots)
    if flags.remove not in (None, *slots):
        raise UserError(f"--remove={flags.remove}: this model's groups are the slots {slots[0]} to {slots[-1]}.")
    title = commands.title_of(flags)
    commands.end_prediction(flags, denoising.write(model, flags.input, flags.output, title, flags.remove, config))


COMMAND = Command("denoise images, or draw them without one group", _flags, _run)
