"""`snr`: measures how the gradients' signal-to-noise ratio changes with IWAE's K and with the VAE's M."""

import argparse
import json
from collections.abc import Mapping, Sequence

import numpy as np

from objectwise.data.errors import UserError
from objectwise.runner import App, Command, commands
from objectwise.runner.startup import start_tensorflow

Curves = Mapping[str, np.ndarray]  # Quartiles [3,counts], by `ESTIMATOR/NETWORK`.
_Errors = Mapping[str, Sequence[float]]  # The RMSE of the model's gradient for each count, by estimator.
_COUNTS = (1, 3, 10, 30, 100, 300, 1000)
_LINES = {"iwae": ("C0", "IWAE, in K"), "vae": ("C3", "VAE, in M"), "dreg": ("C2", "DReG, in K")}


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=commands.path_flag, required=True, help="a folder for snr.png and report.html")
    add("--estimates", type=commands.integer_flag(2), default=100, help="for each count; default: %(default)s")
    add("--particles", type=commands.counts_flag, default=_COUNTS, metavar="K,K", help="default: 1,3,10,…,1000")
    add("--seed", type=commands.integer_flag(0), default=0, help="of the data, the parameters and the noise")
    add("--high_variance", action="store_true", help="measure far from the optimum, with a wider proposal")


def _run(app: App, flags: argparse.Namespace) -> None:
    if flags.overrides or len(flags.particles) < 2:
        raise UserError("snr takes no preset or --config flags, and needs two --particles or more for a slope.")
    start_tensorflow()
    from objectwise.runner.reporting import report
    from objectwise.runner.reporting.output_folder import REPORT, OutputFolder

    with OutputFolder(flags.output, ("snr.png", REPORT)) as output:
        plain, directional, errors = _measure(flags.particles, flags.estimates, flags.seed, flags.high_variance)
        slopes = {key: float(np.polyfit(np.log(flags.particles), np.log(x[1]), 1)[0]) for key, x in plain.items()}
        pixels = _plot(flags.particles, plain, directional, errors)
        output.write_picture("snr.png", pixels)
        text = "Medians with quartiles: over the parameters for the SNR, and the estimates for its directional form."
        table = [("gradient", "log-log slope of the median SNR"), *((key, f"{x:+.3f}") for key, x in slopes.items())]
        sections = [report.Section("The Gaussian model", text, [report.Figure("", {"": pixels})], table)]
        output.write_report("Signal-to-noise ratios of gradients", sections)
    medians = {key: x[1].tolist() for key, x in plain.items()}
    print(json.dumps({"slopes": slopes, "particles": list(flags.particles), "snr": medians, "rmse": errors}))


def _measure(counts: Sequence[int], estimates: int, seed: int, high_variance: bool) -> tuple[Curves, Curves, _Errors]:
    from objectwise import estimators
    from objectwise.apps.commands.gaussian_gradients import GaussianProblem
    from objectwise.runner.reporting.progress import progress_bar

    problem, errors = GaussianProblem(seed, high_variance), {name: list[float]() for name in ("iwae", "vae")}
    plain, directional = dict[str, list[np.ndarray]](), dict[str, list[np.ndarray]]()
    for count in counts:
        draws = [problem.draw(count, index) for index in progress_bar(range(estimates), desc=f"{count} particles")]
        gradients = {key: np.stack([draw[key] for draw in draws]) for key in draws[0]}
        for name, curve in errors.items():
            squares = np.sum(np.square(gradients[f"{name}/model"] - problem.true_gradient()), axis=1)
            curve.append(float(np.sqrt(squares.mean())))
        for key, drawn in gradients.items():
            # With many particles, IWAE's own mean drowns in its noise. DReG has the same mean, and far less noise.
            mean = gradients["dreg/inference" if key == "iwae/inference" else key].mean(axis=0)
            for curves, ratio in (
                (plain, estimators.signal_to_noise),
                (directional, estimators.directional_signal_to_noise),
            ):
                curves.setdefault(key, []).append(np.percentile(ratio(drawn, mean), (25, 50, 75)))
    by_quartile = [{key: np.transpose(x) for key, x in curves.items()} for curves in (plain, directional)]
    return by_quartile[0], by_quartile[1], errors


def _plot(counts: Sequence[int], plain: Curves, directional: Curves, errors: _Errors) -> np.ndarray:
    from objectwise.runner.reporting import drawing

    plot = drawing.Plot(2, 3, (3.6, 3), sharex=True)
    for row, curves, name in zip(plot.axes, (plain, directional), ("SNR", "directional SNR"), strict=True):
        for key, quartiles in curves.items():
            estimator, network = key.split("/")
            axes = row[int(network == "model")]
            drawing.band(axes, counts, quartiles, *_LINES[estimator])
            axes.set(xscale="log", yscale="log", xlabel="particles", title=f"{name}: {network}")
    for name, curve in errors.items():
        plot.axes[1, 2].loglog(counts, curve, _LINES[name][0])
    plot.axes[1, 2].set(xlabel="particles", title="RMSE: model")
    plot.axes[0, 2].set_axis_off()
    for slope in (0.5, -0.5):
        theory = plain["iwae/inference"][1, 0] * (np.array(counts) / counts[0]) ** slope
        plot.axes[0, 0].plot(counts, theory, "k:", linewidth=1, label="slopes of ±0.5" if slope > 0 else None)
    plot.axes[0, 2].legend(*plot.axes[0, 0].get_legend_handles_labels(), loc="center")
    return plot.pixels()


COMMAND = Command("measure and plot the signal-to-noise ratio of gradients", _add_flags, _run)
