"""Sums a sweep up over its seeds, as medians with quartiles."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from objectwise.runner.reporting import drawing, report
from objectwise.runner.reporting.output_folder import OutputFolder

Runs = Mapping[tuple[str, int], Sequence[Mapping[str, Any]]]  # Each seed's, by estimator and particle count.
PICTURES = ("scores.png", "curves.png")
_QUARTILES = {"lower": 25, "median": 50, "upper": 75}
_ORDERS_FOR_LOG_SCALE = 1.3


def write(output: OutputFolder, title: str, runs: Runs) -> list[dict[str, Any]]:
    """Writes the pictures and the report, and returns a row for each estimator and particle count."""
    finished = {cell: kept for cell, seeds in runs.items() if (kept := [run for run in seeds if run["scores"]])}
    keys = next((list(seeds[0]["scores"]) for seeds in finished.values()), [])
    rows, table = [], [["estimator", "particles", "seeds", "diverged", *keys]]
    for cell, seeds in runs.items():
        kept = finished.get(cell, [])
        found = {key: _quartiles([run["scores"][key] for run in kept]) for key in keys if kept}
        row = {"estimator": cell[0], "particles": cell[1], "seeds": len(seeds), "diverged": len(seeds) - len(kept)}
        table.append([*map(str, row.values()), *("{1:.4g} ({0:.4g} to {2:.4g})".format(*x) for x in found.values())])
        rows.append(row | {key: dict(zip(_QUARTILES, x.tolist(), strict=True)) for key, x in found.items()})
    sections = [report.Section("Final scores", "Medians over the seeds, with their quartiles.", [], table)]
    if finished:
        pictures = _final_scores(finished, keys), _curves(finished, keys)
        for name, pixels, heading in zip(PICTURES, pictures, ("By particles", "During training"), strict=True):
            output.write_picture(name, pixels)
            sections.append(report.Section(heading, "", [report.Figure("", {"": pixels})]))
    output.write_report(title, sections)
    return rows


def _quartiles(by_seed: Sequence[Any]) -> np.ndarray:
    return np.percentile(by_seed, list(_QUARTILES.values()), axis=0)


def _final_scores(runs: Runs, keys: Sequence[str]) -> np.ndarray:
    plot, counts = drawing.Plot(-(-len(keys) // 4), 4), sorted({count for _, count in runs})
    for axes, key in zip(plot.axes.flat, keys, strict=False):
        for estimator, colour in _colours(runs).items():
            own = [count for count in counts if (estimator, count) in runs]
            bands = np.transpose([_quartiles([run["scores"][key] for run in runs[estimator, k]]) for k in own])
            drawing.band(axes, own, bands, colour, estimator)
        axes.set(title=key, xlabel="particles", xscale="log")
        axes.set_xticks(counts, map(str, counts))
        axes.set_xticks([], minor=True)
        _choose_scale(axes)
    for axes in plot.axes.flat[len(keys) :]:
        axes.remove()
    plot.axes[0, 0].legend(fontsize="small")
    return plot.pixels()


def _curves(runs: Runs, keys: Sequence[str]) -> np.ndarray:
    counts, colours = sorted({count for _, count in runs}), _colours(runs)
    keys = [key for key in keys if key != "log_likelihood"]  # Validation has 64 particles, so that is iwae_64.
    plot = drawing.Plot(len(keys), len(counts), (4, 2.4), sharex=True, sharey="row")
    for row, key in zip(plot.axes, keys, strict=True):
        for (estimator, count), seeds in runs.items():
            bands = _quartiles([[point[key] for point in run["curve"]] for run in seeds])
            steps = [point["step"] for point in seeds[0]["curve"]]
            drawing.band(row[counts.index(count)], steps, bands, colours[estimator], estimator)
        row[0].set_ylabel(key)
        _choose_scale(*row)
    for top, bottom, count in zip(plot.axes[0], plot.axes[-1], counts, strict=True):
        top.set_title(f"{count} particles")
        bottom.set_xlabel("step")
        bottom.locator_params("x", nbins=5)
    plot.axes[0, 0].legend(fontsize="small")
    return plot.pixels()


def _colours(runs: Runs) -> dict[str, str]:
    return {estimator: f"C{index}" for index, estimator in enumerate(dict.fromkeys(name for name, _ in runs))}


def _choose_scale(*shared: Any) -> None:
    low, high = min(axes.dataLim.ymin for axes in shared), max(axes.dataLim.ymax for axes in shared)
    if low > 0 and np.log10(high / low) > _ORDERS_FOR_LOG_SCALE:
        shared[0].set_yscale("log")
