"""The four commands without an app's name, which the model knows, or the run that `train` resumes."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

from objectwise.api import app_lookup
from objectwise.apps import all_apps, default
from objectwise.apps.commands import prompts
from objectwise.data.errors import UserError
from objectwise.runner import cli
from objectwise.runner.commands import COMMANDS

_NAMING_FLAGS = {
    "predict": ["--model"],
    "evaluate": ["--model"],
    "export": ["--model", "--run_dir"],
    "train": ["--run_dir"],
}
COMMAND_NAMES = tuple(_NAMING_FLAGS)
FOR_BOXES = "pursuit_recognizing"
_SETTING = re.compile(rf"--(?:no)?config\.(\w+)|--(video|mask|{'|'.join(prompts.FLAGS)})\b")  # What selects a model.


def main(command: str, arguments: Sequence[str]) -> None:
    cli.run_program(lambda argv: _parse(command, argv[1:]), lambda flags: flags.run(flags.app, flags), arguments)


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    finder = cli.Parser(prog=f"objectwise {command}", add_help=False)
    finder.add_argument(*_NAMING_FLAGS[command], dest="model", type=os.path.expanduser)
    finder.add_argument("--box", "--boxes", action="append")
    finder.add_argument("-h", "--help", action="store_true")
    found, others = finder.parse_known_args(arguments)
    if command == "train" and not (found.model and Path(found.model, "run.json").exists()):
        raise UserError(f"A new run needs an app: `objectwise APP train`. Choose from: {', '.join(all_apps())}.")
    if found.model is None and (found.help or command == "export"):
        _shared_parser(command).parse_args(arguments)  # Exits, with the help or with the missing flag.
    if found.model is not None or found.box:
        model = title = FOR_BOXES if found.model is None else found.model
        app = app_lookup.of_model(model)
    else:
        app, model, title = default.model_for([x[1] or x[2] for x in map(_SETTING.match, others) if x])
    flags = cli.parse(app, [command, *[f"--model={model}"] * (found.model is None), *arguments])
    if found.model is None and command == "evaluate" and not flags.data:
        raise UserError("Give the pictures to score with --data=PATH, or a --model that has a data set of its own.")
    flags.app, flags.model_title = app, title
    return flags


def _shared_parser(command: str) -> cli.Parser:
    defaults = {
        "evaluate": f"Without --model, each picture goes to {default.NAME}. ",
        "predict": f"Without --model, each picture goes to {default.NAME}, and --box or --boxes takes {FOR_BOXES}. ",
    }
    epilog = f"{defaults.get(command, '')}With --model, --help also shows the flags of that model's app."
    parser = cli.Parser(prog=f"objectwise {command}", description=COMMANDS[command].summary, epilog=epilog)
    {**COMMANDS, **default.EITHER.commands}[command].add_flags(parser)
    for action in parser._actions:
        action.required &= not (action.dest == "model" and command in defaults)
    return parser
