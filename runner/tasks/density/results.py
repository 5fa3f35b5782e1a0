"""The result of a density model."""

import dataclasses
from typing import Any

import numpy as np

from objectwise.runner.reporting.drawn_result import DrawnResult


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class DensityResult(DrawnResult):
    """How likely one input is, and what the model infers of it.

    Attributes:
        log_likelihood: in nats.
        inferred: plain values: an image's `latent`, a number's `cluster` and `posterior`, or a sentence's `parse`.
        outputs: all of the model's arrays, at its own size.
    """

    log_likelihood: float
    inferred: dict[str, Any]
    outputs: dict[str, np.ndarray]

    @property
    def latent(self) -> np.ndarray | None:
        return self.outputs.get("latent")

    @property
    def reconstruction(self) -> np.ndarray | None:
        return self.outputs.get("reconstruction")

    def to_dict(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood} | self.inferred

    def _summary(self) -> str:
        brief = [f"{key} {self.inferred[key]}" for key in ("cluster", "parse") if key in self.inferred]
        return ", ".join([f"{self.log_likelihood:.1f} nats", *brief])
