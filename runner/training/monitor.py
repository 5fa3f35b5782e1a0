"""What a person sees of a run: a progress bar, TensorBoard, and warnings."""

import collections
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import logging

from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.base import Review

_LOG_EVERY = 50
_SECONDS_BETWEEN_LOGS = 1  # Writing the curves once costs as much as ten steps of a small model.
_SECONDS_BETWEEN_REVIEWS = 15  # A review runs the whole of inference, which can cost more than an epoch.


class Monitor:
    def __init__(self, folder: Path, first_step: int, steps: int) -> None:
        self.writer, self.steps = tf.summary.create_file_writer(str(folder)), steps
        self.bar = progress_bar(desc="training", total=steps, initial=first_step, unit="step", smoothing=0.05)
        self.recent: dict[str, list[float]] = collections.defaultdict(list)
        self.shown: dict[str, float] = {}
        self.warned: set[str] = set()
        self.reviewed_at = self.logged_at = time.monotonic()

    def after_step(self, step: int, terms: Mapping[str, float], count: int = 1) -> None:
        """Takes the means over the last `count` steps."""
        for name, value in terms.items():
            self.recent[name] += [value] * count
        due = len(self.recent["loss"]) >= _LOG_EVERY and time.monotonic() - self.logged_at > _SECONDS_BETWEEN_LOGS
        if due or step == self.steps:
            means = {name: float(np.mean(values)) for name, values in self.recent.items()}
            self.recent.clear()
            self._write("train", means, step)
            self._show({"loss": means["loss"]})
            self.logged_at = time.monotonic()
        self.bar.update(count)

    def after_validation(self, step: int, loss: float, make_review: Callable[[], Review], is_last: bool) -> None:
        self._write("validation", {"loss": loss}, step)
        self._show({"validation_loss": loss})
        if is_last or time.monotonic() - self.reviewed_at > _SECONDS_BETWEEN_REVIEWS:
            self._report(make_review(), step, is_last)
            self.reviewed_at = time.monotonic()
        self.writer.flush()

    def _report(self, review: Review, step: int, is_last: bool) -> None:
        self._write("validation", review.scores, step)
        with self.writer.as_default(step):
            tf.summary.image("validation/examples", review.picture[None])
        for warning in review.warnings:
            # Slots always start out alike. A warning is repeated at the end, where it will be read.
            if is_last or (
                step >= min(self.steps / 4, review.trusted_from or self.steps) and warning not in self.warned
            ):
                self.bar.clear()
                logging.warning(warning)
                self.warned.add(warning)

    def _write(self, prefix: str, scalars: Mapping[str, float], step: int) -> None:
        with self.writer.as_default(step):
            for name, value in scalars.items():
                tf.summary.scalar(f"{prefix}/{name}", value)

    def _show(self, values: Mapping[str, float]) -> None:
        self.shown |= values
        self.bar.set_postfix(self.shown, refresh=False)

    def close(self) -> None:
        self.bar.close()
        self.writer.close()
