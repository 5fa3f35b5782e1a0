"""Shows how the time and memory of `predict` and `train --data` grow with ten times the images."""

import itertools
import tempfile
from pathlib import Path

from absl import app, flags
from PIL import Image

from objectwise.data.generators import generated

from . import measure

_IMAGES = flags.DEFINE_integer("images", 1000, "The size of the smaller folder.", lower_bound=1, upper_bound=6000)


def main(_: list[str]) -> None:
    results: dict[str, list[measure.Measured]] = {"predict": [], "train --data": []}
    for count in (_IMAGES.value, 10 * _IMAGES.value):
        with tempfile.TemporaryDirectory() as scratch:
            (data := Path(scratch, "data")).mkdir()
            for index, scene in enumerate(itertools.islice(generated.generate("shapes", "train"), count)):
                Image.fromarray(scene["image"].repeat(8, 0).repeat(8, 1).repeat(3, 2)).save(data / f"{index}.png")
            predict = ("rc", "predict", "--model=rc_shapes", f"--input={data}", f"--output={scratch}/out")
            results["predict"].append(measure.objectwise(*predict))
            train = ("rc", "train", f"--data={data}", f"--run_dir={scratch}/run", f"--steps={count // 10 or 1}")
            results["train --data"].append(measure.objectwise(*train))
    measure.print_heading("command", "seconds", "with ten times the images", "peak MB", "with ten times the images")
    for command, (few, many) in results.items():
        figures = (few.seconds, many.seconds, few.peak_megabytes, many.peak_megabytes)
        measure.print_row(f"`{command}`", *(f"{figure:.0f}" for figure in figures))
    if any(many.peak_megabytes > 1.2 * few.peak_megabytes for few, many in results.values()):
        raise SystemExit("Memory grew more than 1.2 times.")


if __name__ == "__main__":
    app.run(main)
