"""Notices, without labels, that slots have stopped splitting images."""

import numpy as np

_FEWEST_IMAGES = 4
_MOST_IMAGES = 0.9
_CURES = "another --seed, more --steps, a lower --config.learning_rate or more --config.warmup_steps"


class CollapseCheck:
    def __init__(self) -> None:
        self.images = self.one_slot = self.alike = 0

    def add(self, masks: np.ndarray, slots: np.ndarray) -> None:
        """Takes one image's masks [K,H,W] and slots [K,D]."""
        if len(masks) < 2:
            return
        self.images += 1
        winners = masks.argmax(axis=0)
        takes_all = np.bincount(winners.ravel()).max() >= 0.998 * winners.size
        # Slot 0 may be a background, which differs from the others by design. Unused slots are zero.
        objects = np.flatnonzero(slots.any(axis=1))
        objects = objects[objects > 0] if len(masks) > 2 else objects
        alike = len(objects) > 1 and (_close(slots[objects], 0.01) or _close(masks[objects], 0.05))
        self.one_slot += takes_all
        self.alike += alike and not takes_all

    def warnings(self) -> list[str]:
        if self.images < _FEWEST_IMAGES or self.one_slot + self.alike < _MOST_IMAGES * self.images:
            return []
        cause = "one slot takes everything" if self.one_slot > self.alike else "all are alike"
        return [f"The slots have collapsed: {cause}. Train with {_CURES}; docs/your_data.md says which images suit."]


def _close(rows: np.ndarray, tolerance: float) -> bool:
    return bool(np.linalg.norm(rows - rows.mean(axis=0)) < tolerance * np.linalg.norm(rows))
