"""The flags, presets and signatures that users rely on. `python tests/released_surface.py` prints a release's."""

import contextlib
import io
import json
import re

from tensorflow.core.protobuf import saved_model_pb2

from objectwise import exported
from objectwise.apps import all_apps, compare, demo
from objectwise.exported import saved_model
from objectwise.runner import cli
from objectwise.runner.commands import COMMANDS


def _help(command):
    _, name, *arguments = command.split()
    programs = {"demo": demo.main, "compare": compare.main}
    main = programs.get(name, lambda arguments: cli.main(all_apps()[name], arguments))
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
    assert printed.getvalue().startswith(f"usage: {command}"), command
    return printed.getvalue()


def flags(command):
    """Returns the flags of a command such as `objectwise rc train`. A required one ends in `!`."""
    usage, _, rest = _help(command).partition("\n\n")
    required = set(re.findall(r"--\w+", re.sub(r"\[.*?\]", "", usage, flags=re.DOTALL)))
    aliases = (re.findall(r"--\w+", line) for line in re.findall(r"^  (--\w+(?: \S+)*)", rest, re.MULTILINE))
    return [flag + "!" * (names[0] in required) for names in aliases for flag in names if flag != "--helpfull"]


def signatures(folder):
    """Returns the keys of each signature in a version folder."""
    graph = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
    return {
        name: {"inputs": " ".join(sorted(signature.inputs)), "outputs": " ".join(sorted(signature.outputs))}
        for name, signature in sorted(graph.signature_def.items())
        if not name.startswith("__")
    }


def _lines(name, entries):
    """Returns one line for each entry, so that a difference between releases is easy to read."""
    return f'"{name}": {{\n' + ",\n".join(f"{json.dumps(k)}: {json.dumps(x)}" for k, x in entries.items()) + "\n}"


if __name__ == "__main__":
    apps = all_apps().values()
    commands = [f"objectwise {app.name} {name}" for app in apps for name in ("train", *COMMANDS, *app.commands)]
    commands += ["objectwise demo", "objectwise compare", *(f"objectwise {app.name}" for app in apps)]
    parts = {
        "flags": {command: " ".join(flags(command)) for command in sorted(set(commands))},
        "presets": {app.name: " ".join(app.presets) for app in apps},
        "signatures": {name: signatures(saved_model.locate(name)) for name in exported.servable_names()},
    }
    print("{\n" + ",\n".join(_lines(*part) for part in parts.items()) + "\n}")
