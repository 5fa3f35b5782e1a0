"""`sweep`: its flags."""

import argparse
import json
from typing import Any

from objectwise.data.errors import UserError
from objectwise.runner import App, Command, commands, overrides
from objectwise.runner.startup import start_tensorflow


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",")))


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=commands.path_flag, required=True, help="for the results; the same command resumes")
    commands.add_preset_flags(parser)
    add("--estimators", type=_names, metavar="A,B", help="default: those that the paper compares on the model")
    add(
        "--particles",
        type=commands.counts_flag,
        metavar="K,K",
        help="default: 2,5,10,20; for iwae, the preset's",
    )
    add("--seeds", type=commands.integer_flag(1), default=5, metavar="N", help="runs seeds 0 to N-1; default: 5")


def _run(app: App, flags: argparse.Namespace) -> None:
    for swept, flag in (("estimator", "--estimators"), ("particles", "--particles")):
        if any(argument.partition("=")[0] == f"--config.{swept}" for argument in flags.overrides):
            raise UserError(f"--config.{swept} is what a sweep varies. Give {flag} in its place.")
    from objectwise.runner.training.sweep import plan  # Imports NumPy.

    preset, config = plan.starting_point(app, flags.output, flags.preset, own_data=flags.data is not None)
    steps = [f"--config.steps={flags.steps}"] if flags.steps else []
    settings: Any = overrides.apply(config, [*flags.overrides, *steps])
    commands.require_paths(flags.data, flags.mnist_dir)
    start_tensorflow()
    from objectwise.runner.training.sweep import runs

    estimators = flags.estimators or settings.swept_estimators
    particles = flags.particles or settings.swept_particles or (settings.particles,)
    options = runs.Options(flags.output, preset, estimators, particles, flags.seeds, flags.data, flags.mnist_dir)
    print(json.dumps({"report": str(flags.output / "report.html"), "results": runs.sweep(app, settings, options)}))


COMMAND = Command("compare estimators over particle counts and seeds", _add_flags, _run)
