"""The `train` command and its flags. It imports TensorFlow only once they are found good."""

import argparse
import dataclasses
import json
import os

from objectwise.runner.app import App, Command
from objectwise.runner.commands import add_preset_flags, integer_flag, path_flag, require_paths
from objectwise.runner.startup import start_tensorflow


def _train_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--run_dir",
        type=path_flag,
        required=True,
        help="where the run is kept; this flag alone resumes it",
    )
    add_preset_flags(parser)
    add("--seed", type=integer_flag(0), help="of the weights, the data's order and the noise; default: 0")
    add("--init_from", metavar="MODEL", help="start from this model's weights and, without --preset, its settings")
    add("--nolabels", action="store_true", help="learn from the pictures of --data alone, and leave its labels unread")
    add("--strategy", choices=("auto", "single", "mirrored", "multi_worker"), default="auto", help="default: auto")
    add("--precision", choices=("float32", "mixed_bfloat16", "mixed_float16"), help="default: float32")
    add("--accumulation_steps", type=integer_flag(1), metavar="N", help="compute each batch in N parts")
    add("--checkpoint_every", type=integer_flag(1), default=0, metavar="STEPS", help="default: once a minute")
    add("--compiler", choices=("auto", "xla", "plain"), default="auto", help="default: whichever is faster here")
    add(
        "--deterministic",
        action=argparse.BooleanOptionalAction,
        help="bit-equal results, on a GPU too; slower",
    )
    parser.set_defaults(owns_process=True)


def _train(app: App, flags: argparse.Namespace) -> None:
    from objectwise.runner.run_folder import RunFolder  # These import NumPy, which `--help` can do without.
    from objectwise.runner.training.plan import Options, make_plan

    if flags.steps:
        flags.overrides = [*flags.overrides, f"--config.steps={flags.steps}"]
    if flags.nolabels:
        flags.overrides = [*flags.overrides, "--config.use_labels=false"]
    options = Options(**{field.name: getattr(flags, field.name) for field in dataclasses.fields(Options)})
    require_paths(options.data, options.mnist_dir)
    # Refuses a wrong flag at once, unless the settings lie in a model, or on the disk of a cluster's chief.
    if (options.preset or not options.init_from) and not os.environ.get("TF_CONFIG"):
        make_plan(app, options, RunFolder(options.run_dir).record_if_any())
    start_tensorflow()
    from objectwise.runner.training.train import train

    progress = train(app, options)
    print(json.dumps({"run_dir": str(flags.run_dir), "steps": progress.step, "seconds": round(progress.seconds, 1)}))


COMMAND = Command("train a model, or resume its run", _train_flags, _train)
