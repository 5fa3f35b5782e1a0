"""`converge`: trains the Gaussian model of `snr` with IWAE's K particles or the VAE's M samples."""

import argparse
import json
from collections.abc import Mapping

import numpy as np

from objectwise.data.errors import UserError
from objectwise.runner import App, Command, commands
from objectwise.runner.startup import start_tensorflow

_MEASURES = {"bound": "bound", "model_distance": "distance of μ", "inference_distance": "distance of A and b"}


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=commands.path_flag, required=True, help="a folder for converge.png")
    add("--particles", type=commands.counts_flag, default=(1, 10, 100), metavar="K,K", help="default: 1,10,100")
    add("--steps", type=commands.integer_flag(1), default=3000, help="default: %(default)s")
    add("--points", type=commands.integer_flag(32), default=128, help="each step sees all; default: %(default)s")
    add("--seeds", type=commands.integer_flag(1), default=3, metavar="N", help="runs seeds 0 to N-1; default: 3")


def _run(app: App, flags: argparse.Namespace) -> None:
    if flags.overrides:
        raise UserError("converge takes no preset or --config flags.")
    start_tensorflow()
    from objectwise.apps.commands import _gaussian_training
    from objectwise.runner.reporting.output_folder import OutputFolder
    from objectwise.runner.reporting.progress import progress_bar

    with OutputFolder(flags.output, ("converge.png",)) as output:
        # With one particle, the two are the same.
        cells = [(name, count) for count in flags.particles for name in ("iwae", "vae")[count == 1 :]]
        steps, curves = _gaussian_training.recorded_steps(flags.steps), {}
        for name, count in progress_bar(cells, desc="training"):
            runs = [_gaussian_training.train(name, count, steps, flags.points, seed) for seed in range(flags.seeds)]
            curves[name, count] = np.stack(runs)
        output.write_picture("converge.png", _plot(steps, curves))
    results = [
        {"estimator": name, "particles": count} | dict(zip(_MEASURES, runs[:, -1].mean(axis=0).tolist(), strict=True))
        for (name, count), runs in curves.items()
    ]
    print(json.dumps({"results": results}))


def _plot(steps: np.ndarray, curves: Mapping[tuple[str, int], np.ndarray]) -> np.ndarray:
    """Each curve is [seeds,steps,measures]. A band spans the seeds."""
    from objectwise.runner.reporting import drawing

    plot = drawing.Plot(1, 3, (3.6, 3))
    for column, (axes, title) in enumerate(zip(plot.axes[0], _MEASURES.values(), strict=True)):
        for index, ((name, count), runs) in enumerate(curves.items()):
            label = f"IWAE, K = {count}" if name == "iwae" else f"VAE, M = {count}"
            spread = np.percentile(runs[..., column], (0, 50, 100), axis=0)
            drawing.band(axes, steps.tolist(), spread, f"C{index}", label)
        axes.set(xlabel="step", title=title, yscale="log" if column else "symlog")
    plot.axes[0, 0].legend(fontsize="small")
    return plot.pixels()


COMMAND = Command("train the Gaussian model of snr, and plot its distance from the optimum", _add_flags, _run)
