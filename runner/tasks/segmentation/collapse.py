"""Notices, without labels, that slots have stopped splitting images, or explain nothing of them."""

import numpy as np

from objectwise.data import resizing
from objectwise.models import Model
from objectwise.runner.tasks.segmentation import _blots

_FEWEST_IMAGES = 4
_MOST_IMAGES = 0.9
_CURES = "another --seed, more --steps, a lower --config.learning_rate or more --config.warmup_steps"


class CollapseCheck:
    def __init__(self, model: Model | None = None) -> None:
        self.images = self.one_slot = self.alike = self.merged = self.tiny = self.blank = 0
        self.model = model

    def add(self, masks: np.ndarray, slots: np.ndarray, image: np.ndarray | None = None) -> None:
        """Takes one image's masks [K,H,W] and slots [K,D], and its pixels."""
        if len(masks) < 2:
            return
        self.images += 1
        if image is not None:
            blots = _blots.standing_out(image, masks.shape[1:])
            self.merged += _blots.share_a_slot(blots, masks)
            self.tiny += _blots.far_narrower(blots, getattr(self.model, "object_size", 0))
        winners = masks.argmax(axis=0)
        takes_all = np.bincount(winners.ravel()).max() >= 0.998 * winners.size
        # Slot 0 may be a background, which differs from the others by design. Unused slots are zero.
        objects = np.flatnonzero(slots.any(axis=1))
        objects = objects[objects > 0] if len(masks) > 2 else objects
        alike = len(objects) > 1 and (_close(slots[objects], 0.01) or _close(masks[objects], 0.05))
        self.one_slot += takes_all
        self.alike += alike and not takes_all

    def add_reconstruction(self, reconstruction: np.ndarray, image: np.ndarray) -> None:
        """It explains nothing if it is hardly nearer to the image than the image's mean colour is."""
        pixels = resizing.fit(image, reconstruction.shape) / 255
        self.blank += np.mean(np.square(reconstruction - pixels)) > 0.8 * pixels.var(axis=(0, 1)).mean() > 0

    def warnings(self) -> list[str]:
        if self.images < _FEWEST_IMAGES:
            return []
        faults = (("all objects fall in one slot", self.merged), ("the objects are far too small", self.tiny))
        common = " and ".join(fault for fault, count in faults if 2 * count > self.images)
        of_objects = [f"In most images {common}. {_blots.cure(self.model)}"] * bool(common)
        if self.one_slot + self.alike < _MOST_IMAGES * self.images:
            blank = f"The model explains nothing: it draws no more than each image's mean colour. Train with {_CURES}."
            return [blank] * bool(self.blank >= _MOST_IMAGES * self.images) + of_objects
        cause = "one slot takes everything" if self.one_slot > self.alike else "all are alike"
        collapsed = f"The slots have collapsed: {cause}. Train with {_CURES}; docs/choosing.md says which images suit."
        return [collapsed, *of_objects]


def _close(rows: np.ndarray, tolerance: float) -> bool:
    return bool(np.linalg.norm(rows - rows.mean(axis=0)) < tolerance * np.linalg.norm(rows))
