"""The base of results that are drawn only when asked, since that may run the model or Matplotlib."""

import dataclasses
from collections.abc import Callable

import numpy as np
from PIL import Image

from objectwise.runner.reporting import overlays
from objectwise.runner.reporting.results import Result


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class DrawnResult(Result):
    _draw: Callable[[], np.ndarray] | None = None

    def plot(self, side: int | None = None) -> Image.Image:
        if self._draw is None:
            raise ValueError("This result was made without its input, so it cannot be drawn.")
        return Image.fromarray(overlays.resized(self._draw(), side))

    def _preview(self) -> Image.Image:
        picture = self.plot()
        return picture if max(picture.size) >= overlays.PAGE_SIDE else super()._preview()
