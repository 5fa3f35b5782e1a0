"""The report's histogram of the objects' sizes."""

import array

import numpy as np

from objectwise.runner.reporting import drawing, report

_FEWEST = 10  # Fewer objects make no histogram, and Matplotlib takes half a second to import.


class Sizes:
    """Gathers areas. They are shown in square micrometres if every object has one in those."""

    def __init__(self) -> None:
        self._pixels, self._micrometres = array.array("d"), array.array("d")

    def add(self, columns: dict[str, list]) -> None:
        self._pixels.extend(columns["area"])
        self._micrometres.extend(columns.get("area_um2", ()))

    def sections(self) -> list[report.Section]:
        if len(self._pixels) < _FEWEST:
            return []
        physical = len(self._micrometres) == len(self._pixels)
        areas, unit = np.array(self._micrometres if physical else self._pixels), "µm²" if physical else "pixels"
        low, median, high = (
            np.format_float_positional(x, 3, fractional=False, trim="-") for x in np.percentile(areas, (25, 50, 75))
        )
        text = f"{len(areas):,} objects. Their median area is {median} {unit}, and half are from {low} to {high}."
        return [report.Section("Sizes", text, [report.Figure("", {"areas": _histogram(areas, unit)})])]


def _histogram(areas: np.ndarray, unit: str) -> np.ndarray:
    plot, bins = drawing.Plot(inches=(7, 3)), int(np.clip(np.sqrt(len(areas)), 8, 50))
    axes = plot.axes[0, 0]
    # On an even scale, a few giants would leave all others in the first bar.
    skewed = areas.min() > 0 and areas.max() > 10 * np.median(areas)
    axes.hist(areas, np.geomspace(areas.min(), areas.max(), bins + 1) if skewed else bins, edgecolor="white")
    axes.set(xlabel=f"area ({unit})", ylabel="objects", xscale="log" if skewed else "linear")
    axes.xaxis.set_major_formatter("{x:,.8g}")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    return plot.pixels()
