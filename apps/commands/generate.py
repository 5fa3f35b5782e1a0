"""`sample` and `probe`, for AIR, SQAIR and the VRNN."""

import argparse
import json
from typing import cast

from objectwise.runner import App, Command, commands


def _sample_flags(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, commands.integer_flag(1)
    commands.add_model_flag(parser)
    add("--output", type=commands.path_flag, required=True, help="a folder for samples.npz and report.html")
    add(
        "--input",
        type=commands.path_flag,
        action=commands.OnlyOnce,
        help="video whose first frames are continued; without it, the prior starts",
    )
    add("--given", type=count, default=3, metavar="N", help="frames of each video to show the model; default: 3")
    add("--frames", type=count, default=10, metavar="N", help="frames to make up; default: 10")
    add("--samples", type=count, default=8, metavar="N", help="default: 8")
    add("--seed", type=commands.integer_flag(0), default=0)


def _sample(app: App, flags: argparse.Namespace) -> None:
    model, config = commands.load_model(app, flags, flags.input)
    from objectwise.runner.tasks.counting import samples

    asked = samples.Request(flags.input, flags.given, flags.frames, flags.samples, flags.seed)
    samples.write(model, config, asked, flags.output, f"Samples of {flags.model}")
    print(flags.output / "report.html")


def _probe_flags(parser: argparse.ArgumentParser) -> None:
    commands.add_model_flag(parser)
    parser.add_argument("--mnist_dir", type=commands.path_flag, help="MNIST's IDX files")
    parser.add_argument(
        "--examples", type=commands.integer_flag(10), default=10_000, help="images or clips; default: 10000"
    )


def _probe(app: App, flags: argparse.Namespace) -> None:
    model, config = commands.load_model(app, flags, flags.mnist_dir)
    from objectwise.runner.tasks.counting import addition
    from objectwise.runner.tasks.counting.task import CanvasTask

    task = cast(CanvasTask, app.task_for(config))
    print(json.dumps(addition.probe(model, task, config, flags.examples, flags.mnist_dir)))


COMMANDS = {
    "sample": Command("draw from the prior, or continue your video", _sample_flags, _sample),
    "probe": Command("read the sum of the digits from the latents", _probe_flags, _probe),
}
