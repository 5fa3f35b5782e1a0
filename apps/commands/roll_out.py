"""`roll_out`: shows a model the start of some clips, and draws how it imagines that they go on."""

import argparse
import dataclasses

from objectwise.data.errors import UserError
from objectwise.runner import App, Command, VideoConfig, commands
from objectwise.runner.startup import start_tensorflow


def _add_flags(parser: argparse.ArgumentParser) -> None:
    commands.add_model_flag(parser)
    commands.add_data_flags(parser)
    add, count = parser.add_argument, commands.integer_flag(1)
    add("--output", type=commands.path_flag, required=True, help="a folder for report.html")
    add("--seen", type=count, default=10, help="frames that the model is shown; default: %(default)s")
    add("--imagined", type=count, default=10, help="frames that it imagines after them; default: %(default)s")
    add("--examples", type=count, default=4, help="clips; default: %(default)s")


def _run(app: App, flags: argparse.Namespace) -> None:
    commands.require_paths(flags.data, flags.mnist_dir)
    start_tensorflow()
    from objectwise.data.readers import sources
    from objectwise.runner import datasets, trained
    from objectwise.runner.reporting import predicting
    from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
    from objectwise.runner.tasks.segmentation.video import roll_outs

    model, config, _ = trained.load(app, flags.model, flags.overrides)
    if not isinstance(config, VideoConfig):
        raise UserError(f"{flags.model}: is a model of still images. Give one of video.")
    config = dataclasses.replace(config, test_frames=flags.seen + flags.imagined)
    source = datasets.scored_source(app.task_for(config), config, flags.data, flags.mnist_dir)
    with OutputFolder(flags.output, (REPORT,), predicting.input_paths(flags.data)) as output:
        section = roll_outs.section(model, sources.first(source, flags.examples), flags.seen, flags.imagined)
        output.write_report(f"Roll-outs of {flags.model}", [section])
    print(flags.output / REPORT)


COMMAND = Command("draw how a model of video imagines that clips go on", _add_flags, _run)
