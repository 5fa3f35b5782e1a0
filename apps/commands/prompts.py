"""The flags that point at objects, and `search`, which looks for one in other pictures."""

import argparse
import collections
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from objectwise.data.errors import UserError
from objectwise.runner import App, Command, Config, commands
from objectwise.runner.prompts import Prompt
from objectwise.runner.startup import start_tensorflow

if TYPE_CHECKING:
    from objectwise.data.example import Example

FLAGS = ("point", "not_point", "within", "like", "like_in")


def _numbers(count: int) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        try:
            if len(parsed := [float(part) for part in text.split(",")]) == count:
                return parsed
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {count} numbers of pixels, with commas between them")

    return numbers


def _example(text: str) -> tuple[str, list[float]]:
    name, _, box = text.rpartition(":")
    return name.strip(), _numbers(4)(box)


def _add_pointing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--point", type=_numbers(2), action="append", metavar="X,Y", help="find the object there; repeatable")
    add("--not_point", type=_numbers(2), action="append", metavar="X,Y", help="a point off that object; repeatable")
    add("--within", type=_numbers(4), action="append", metavar="X,Y,W,H", help="find the object in this box")


def add_flags(parser: argparse.ArgumentParser) -> None:
    _add_pointing(parser)
    add = parser.add_argument
    add("--like", type=_example, action="append", metavar="[NAME:]X,Y,W,H", help="find all like this; repeatable")
    add("--like_in", type=commands.path_flag, metavar="PICTURE", help="where the examples are; default: the input")


def prompt_of(flags: argparse.Namespace) -> Prompt | None:
    like = collections.defaultdict(list)
    for name, box in getattr(flags, "like", None) or ():
        like[name].append(box)
    if getattr(flags, "like_in", None) and not like:
        raise UserError("--like_in: names the picture of some examples. Give their boxes with --like=X,Y,W,H.")
    return Prompt.of(flags.point, flags.not_point, flags.within, like or None)


def _picture(path: Path, config: Config) -> "Example":
    from objectwise.data.readers import images

    return next(images.read_frames(path, config.reading))


def predict(app: App, flags: argparse.Namespace, prompt: Prompt) -> None:
    commands.require_paths(flags.input, flags.like_in)
    start_tensorflow()
    from objectwise.runner import trained

    model, config, _ = trained.load(app, flags.model, flags.overrides)
    task = app.task_for(config).prompted(prompt, flags.like_in and _picture(flags.like_in, config)["image"])
    commands.end_prediction(flags, task.predict(model, flags.input, flags.output, config, commands.title_of(flags)))


def _search_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="affinity_photos", help="default: %(default)s")
    commands.add_input_flags(parser)
    meaning = "a picture of the object to look for: its main one, unless you point"
    parser.add_argument("--query", type=commands.path_flag, required=True, metavar="PICTURE", help=meaning)
    _add_pointing(parser)


def _search(app: App, flags: argparse.Namespace) -> None:
    commands.require_paths(flags.input, flags.query)
    prompt = prompt_of(flags)
    if prompt and len(prompt.boxes) > 1:
        raise UserError("--within: a search is for one object. Give one box.")
    start_tensorflow()
    from objectwise.runner import trained
    from objectwise.runner.tasks.segmentation.photos import search

    model, config, _ = trained.load(app, flags.model, flags.overrides)
    task = app.task_for(config)
    asked = [(None, _picture(flags.query, config))]
    ((_, query),) = (task.prompted(prompt) if prompt else task).results(model, asked, config)
    query.name = str(flags.query)
    failures = search.write(query, task, model, config, flags.input, flags.output, commands.title_of(flags))
    commands.end_prediction(flags, failures)


SEARCH = Command("rank the objects in your pictures by their likeness to one", _search_flags, _search)
