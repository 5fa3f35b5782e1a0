"""Compares a whole `predict` of one image, and of a tracker's first frame, with `import tensorflow` alone."""

import os
import statistics
import tempfile
from pathlib import Path

from absl import app, flags
from PIL import Image

from objectwise.data.generators import generated

from . import measure

_REPEATS = flags.DEFINE_integer("repeats", 3, "The median of so many runs is shown.", lower_bound=1)
_TRACKER = flags.DEFINE_string("tracker", "pursuit_general", "The tracker to start.")
_FLOOR = 1.5


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (frames := Path(scratch, "frames")).mkdir()
        picture = Image.fromarray(next(generated.generate("tetrominoes", "test"))["image"])
        picture.save(image := Path(scratch, "one.png"))
        picture.resize((640, 480)).save(frames / "1.png")
        predict = ("-m", "objectwise.apps.main", "predict", f"--output={scratch}/out")
        commands = {
            "import tensorflow": ("-c", "import tensorflow"),
            "slot_attention_tetrominoes": (*predict, "--model=slot_attention_tetrominoes", f"--input={image}"),
            _TRACKER.value: (*predict, f"--model={_TRACKER.value}", f"--input={frames}", "--box=200,150,90,90"),
        }
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # A first round writes the bytecode that pip would install.
        rounds = [[measure.python(*x).cpu_seconds for x in commands.values()] for _ in range(1 + _REPEATS.value)]
    seconds = list(map(statistics.median, zip(*rounds[1:], strict=True)))
    measure.print_heading("command", "CPU seconds", "times the import")
    for name, taken in zip(commands, seconds, strict=True):
        measure.print_row(f"`{name}`", f"{taken:.1f}", f"{taken / seconds[0]:.2f}")
    if max(seconds) > _FLOOR * seconds[0]:
        raise SystemExit(f"A command took more than {_FLOOR} times as long as the import.")


if __name__ == "__main__":
    app.run(main)
