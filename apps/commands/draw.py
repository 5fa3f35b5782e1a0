"""`imagine` for SCAN, and `sample` for LR-GAN."""

import argparse

from objectwise.runner import App, Command, commands


def _flags(parser: argparse.ArgumentParser) -> None:
    commands.add_model_flag(parser)
    parser.add_argument("--output", type=commands.path_flag, required=True, help="a folder for pictures and a report")
    parser.add_argument("--samples", type=commands.integer_flag(1), default=16, metavar="N", help="default: 16")
    parser.add_argument("--seed", type=commands.integer_flag(0), default=0)


def _imagine_flags(parser: argparse.ArgumentParser) -> None:
    _flags(parser)
    meaning = "names joined by +, and such concepts by AND, IN COMMON or IGNORE; repeatable"
    parser.add_argument("--concept", action="append", required=True, help=meaning)


def _imagine(app: App, flags: argparse.Namespace) -> None:
    model, config = commands.load_model(app, flags)
    from objectwise.runner.tasks.generation import concepts

    names = config.names.split(",")
    pictures = [(text, concepts.imagined(model, text, names, flags.samples, flags.seed)) for text in flags.concept]
    concepts.write_imagined(pictures, flags.output, f"Concepts of {flags.model}")
    print(flags.output / "report.html")


def _sample(app: App, flags: argparse.Namespace) -> None:
    model, _ = commands.load_model(app, flags)
    from objectwise.runner.tasks.generation import scenes

    scenes.write_samples(model, flags.samples, flags.seed, flags.output, f"Samples of {flags.model}")
    print(flags.output / "report.html")


IMAGINE = Command("draw concepts, also ones that it never saw", _imagine_flags, _imagine)
SAMPLE = Command("draw scenes, and write them with their masks", _flags, _sample)
