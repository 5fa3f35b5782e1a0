"""Runs a tracker on one frame at a time, while objects join and leave."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.models import TrackingModel


@functools.lru_cache(maxsize=2)
def _streams(model: TrackingModel) -> tuple[Any, Any]:
    return tuple(function.get_concrete_function() for function in model.streams())


class LiveTracker:
    """After `see`, `identities` are those in the rows of the outputs."""

    def __init__(self, model: TrackingModel) -> None:
        self.start, self.step = _streams(model)
        self.most = model.most_objects
        self.identities: list[int] = []
        self.state = np.zeros((0, sum(model.state_sizes)), np.float32)

    def see(self, frame: np.ndarray, joining: Mapping[int, Sequence[float]]) -> Example:
        if self.most and len(self.identities) + len(joining) > self.most:
            raise UserError(f"This model's MLP relates at most {self.most} objects. Give fewer, or train it with more.")
        parts = [self.step(frame[None], self.state[None])] if self.identities else []
        if joining:
            parts.append(self.start(frame[None], np.array([list(joining.values())], np.float32)))
            self.identities += list(joining)
        if not parts:
            return {"boxes": np.zeros((0, 4), np.float32), "presence": np.zeros(0, np.float32)}
        outputs = {key: np.concatenate([part[key].numpy()[0] for part in parts]) for key in parts[0]}
        self.state = outputs.pop("state")
        return outputs

    def keep(self, kept: Sequence[bool]) -> None:
        self.identities = [identity for identity, keep in zip(self.identities, kept, strict=True) if keep]
        self.state = self.state[np.array(kept, bool)]


def follow(model: TrackingModel, frames: Sequence[np.ndarray], first_boxes: np.ndarray) -> Example:
    """Returns the outputs [T,K,...] for one clip."""
    tracker = LiveTracker(model)
    found = [tracker.see(x, {} if index else dict(enumerate(first_boxes))) for index, x in enumerate(frames)]
    return {key: np.stack([outputs[key] for outputs in found]) for key in found[0]}
