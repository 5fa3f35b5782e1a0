"""The `train` command and its flags. It imports TensorFlow only once they are found good."""

import argparse
import dataclasses
import json

from objectwise.runner import overrides
from objectwise.runner.app import App, Command
from objectwise.runner.commands import add_preset_flags, integer_flag, path_flag, require_paths
from objectwise.runner.startup import start_tensorflow


def _train_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--run_dir", type=path_flag, required=True, help="where the run is kept; the same command resumes it")
    add_preset_flags(parser)
    add("--seed", type=integer_flag(0), default=0, help="of the weights, the data's order and the noise")
    add("--init_from", metavar="MODEL", help="start from this model's weights and, without --preset, its settings")
    add("--strategy", choices=("auto", "single", "mirrored", "multi_worker"), default="auto", help="default: auto")
    add(
        "--precision",
        choices=("float32", "mixed_bfloat16", "mixed_float16"),
        default="float32",
        help="default: float32",
    )
    add("--accumulation_steps", type=integer_flag(1), default=1, metavar="N", help="compute each batch in N parts")
    add("--checkpoint_every", type=integer_flag(1), default=0, metavar="STEPS", help="default: once a minute")
    add("--compiler", choices=("auto", "xla", "plain"), default="auto", help="default: whichever is faster here")
    add("--deterministic", action="store_true", help="repeat results bit for bit, on a GPU too; slower")
    parser.set_defaults(owns_process=True)


def _train(app: App, flags: argparse.Namespace) -> None:
    if flags.steps:
        flags.overrides = [*flags.overrides, f"--config.steps={flags.steps}"]
    if flags.preset or not flags.init_from:
        overrides.apply(app.preset(flags.preset or app.preset_for(flags.data)), flags.overrides)
    require_paths(flags.data, flags.mnist_dir)
    start_tensorflow()
    from objectwise.runner.training import train

    options = train.Options(**{field.name: getattr(flags, field.name) for field in dataclasses.fields(train.Options)})
    progress = train.train(app, options)
    print(json.dumps({"run_dir": str(flags.run_dir), "steps": progress.step, "seconds": round(progress.seconds, 1)}))


COMMAND = Command("train a model, or resume its run", _train_flags, _train)
