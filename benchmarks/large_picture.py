"""Times `predict` on a crowd of 8,192×8,192 pixels and on a tenth of it, and fails if it is too slow or too large."""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from absl import app
from scipy import ndimage

from objectwise.runner.startup import start_tensorflow

from . import measure

_SIDE, _SPACING = 8192, 36
_MOST_MEGABYTES, _MOST_RATIO, _MOST_SECONDS_A_MEGAPIXEL = 3000, 12, 2


def crowd(side: int) -> tuple[np.ndarray, int]:
    """Returns a noisy picture with one disc in each square of a grid, and their number."""
    rng, count = np.random.default_rng(0), side // _SPACING
    rows, columns = np.indices((_SPACING, _SPACING))
    kinds = [
        np.hypot(rows - y, columns - x) < radius for y, x, radius in rng.uniform((13, 13, 8), (22, 22, 13), (99, 3))
    ]
    discs = (
        np.array(kinds, np.uint8)[rng.integers(99, size=(count, count))].swapaxes(1, 2).reshape(count * _SPACING, -1)
    )
    picture = ndimage.uniform_filter(np.pad(30 + 120 * discs, (0, side % _SPACING), constant_values=30), 3)
    return picture + rng.integers(24, size=picture.shape, dtype=np.uint8), count**2


def _whole_command(side: int) -> measure.Measured:
    with tempfile.TemporaryDirectory() as folder:
        picture, count = crowd(side)
        tifffile.imwrite(Path(folder, "crowd.tif"), picture)
        done = measure.objectwise("predict", f"--input={folder}/crowd.tif", f"--output={folder}/out")
        (row,) = csv.DictReader(Path(folder, "out/counts.csv").read_text().splitlines())
    measure.print_row(side, count, row["count"], f"{done.seconds:.1f}", f"{done.peak_megabytes:.0f}")
    return done


def _seconds_a_megapixel() -> float:
    start_tensorflow()
    import objectwise

    model, (picture, _) = objectwise.load(), crowd(1000)
    model(picture)
    began = time.monotonic()
    model([picture] * 5)
    return (time.monotonic() - began) / 5


def main(_: list[str]) -> None:
    measure.print_heading("side", "objects", "counted", "seconds", "peak MB")
    tenth, whole = _whole_command(round(_SIDE / 10**0.5)), _whole_command(_SIDE)
    ratio, seconds = whole.seconds / tenth.seconds, _seconds_a_megapixel()
    print(f"\nThe whole takes {ratio:.1f} times as long as a tenth. A further megapixel takes {seconds:.2f} s.")
    if whole.peak_megabytes > _MOST_MEGABYTES or ratio > _MOST_RATIO or seconds > _MOST_SECONDS_A_MEGAPIXEL:
        raise SystemExit(f"The limits are {_MOST_MEGABYTES} MB, {_MOST_RATIO} times and {_MOST_SECONDS_A_MEGAPIXEL} s.")


if __name__ == "__main__":
    app.run(main)
