"""The training loop: stages, validation, checkpoints and signals. Every worker runs it, and the chief alone writes."""

import contextlib
import json
import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf
from absl import logging

from objectwise.exported.snapshot import named_weights
from objectwise.models.core.base import Tensors, graph_function
from objectwise.runner.config import Config
from objectwise.runner.errors import Interrupted, RunError, write_failure
from objectwise.runner.run_folder import RunFolder
from objectwise.runner.tasks.base import Review
from objectwise.runner.training import checkpoints
from objectwise.runner.training._signals import Signals
from objectwise.runner.training.candidates import Candidates
from objectwise.runner.training.checkpoints import Checkpoint, Progress
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.monitor import Monitor
from objectwise.runner.training.stepper import Stepper
from objectwise.runner.training.stretches import Stretches

_SECONDS_BETWEEN_CHECKPOINTS = 60


class _Diverged(RunError):
    """All workers know of it at once, so they can go on with another candidate."""


class Loop:
    def __init__(
        self,
        stepper: Stepper,
        config: Config,
        cluster: Cluster,
        folder: RunFolder,
        review: Callable[[], Review],
        checkpoint_every: int,
        accumulation_steps: int,
        candidates: Candidates,
    ) -> None:
        self.stepper, self.config, self.cluster, self.folder, self.review = stepper, config, cluster, folder, review
        self.checkpoint_every, self.accumulation_steps = checkpoint_every, accumulation_steps
        self.candidates = candidates
        self.progress, self.saved_step = Progress(), 0
        self.best_weights: dict[str, np.ndarray] = {}
        self.monitor: Monitor | None = None
        self.signals = Signals()
        self._compiled: set[Feed] = set()
        self._objectives: dict[Feed, Callable[..., Tensors]] = {}

    def restore(self, checkpoint: Checkpoint) -> None:
        self.stepper.assign(checkpoint.arrays)
        self.candidates.leader = checkpoint.under("leader/")
        self.progress, self.saved_step = checkpoint.progress, checkpoint.progress.step
        self.stepper.loss_scale, self.best_weights = checkpoint.progress.loss_scale, checkpoint.under("best/")

    def run(self, feeds: Sequence[Feed]) -> Progress:
        """Trains to the end, or raises `RunError` with the last good checkpoint in place."""
        total = self.config.steps + (self.config.candidates - 1) * self.config.trial_steps
        with self.signals.deferred(), contextlib.ExitStack() as cleanup:
            with self._writing():
                if self.cluster.is_chief:
                    if self.progress.step == 0:  # So that a later checkpoint always has one before it.
                        self._save()
                    self.monitor = Monitor(self.folder.tensorboard, self.progress.all_steps, total)
                    cleanup.callback(_close_quietly, self.monitor)
            while self.candidates.are_on_trial(self.progress):
                self.candidates.judge(self.progress, self._loss_of_trial(feeds))
                self._checkpoint()
            self._run_until(self.config.steps, feeds)
        return self.progress

    def _loss_of_trial(self, feeds: Sequence[Feed]) -> float | None:
        steps = self.config.trial_steps
        try:
            self._run_until(steps, feeds)
        except _Diverged:
            return None
        feed = next((feed for feed in feeds if steps <= feed.stage.until), feeds[-1])
        with self._writing():
            loss = self._held_out_loss(feed) if self.cluster.is_chief else math.nan
        loss = self._shared(loss)
        return loss if math.isfinite(loss) else None

    def _run_until(self, step: int, feeds: Sequence[Feed]) -> None:
        for feed in feeds:
            end = step if feed is feeds[-1] else min(feed.stage.until, step)
            self._run_stage(feed, range(self.progress.step, end), feed is feeds[-1])

    def _run_stage(self, feed: Feed, steps: range, is_last: bool) -> None:
        if not steps:
            return
        if self.progress.step > self.saved_step:  # A signal ends the process at once while the stage compiles.
            self._checkpoint()
        progress, pauses, received = (
            self.progress,
            (self.config.validate_every, self.checkpoint_every),
            self.signals.received,
        )
        stretches = Stretches(self.stepper, feed, steps, self.accumulation_steps)
        began, saved_at = time.monotonic() - progress.seconds, time.monotonic()
        if feed not in self._compiled:
            logging.info(
                "Compiling for step %d. This can take a minute, and stopping meanwhile loses nothing.", steps[0] + 1
            )
            self._compiled.add(feed)
        while progress.step < steps.stop:
            overdue = not self.checkpoint_every and time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            with self.signals.immediate() if progress.step == steps.start else contextlib.nullcontext():
                taken, result = stretches.take(pauses, stop=bool(received), save=overdue)
            if not result.finite:
                raise self._not_finite(f"The loss or its gradient is not finite at step {stretches.step}", _Diverged)
            progress.step, progress.finished = stretches.step, stretches.step == self.config.steps
            if self.monitor:
                with self._naming_write_errors():
                    self.monitor.after_step(progress.all_steps, result.terms, taken)
            is_due = progress.step % self.config.validate_every == 0 and not self.candidates.are_on_trial(progress)
            if is_due or progress.finished:
                self._validate(feed, may_stop_early=is_last)
            progress.seconds = time.monotonic() - began
            due = result.save or (self.checkpoint_every and progress.step % self.checkpoint_every == 0)
            stop = result.stop or (received and self.cluster.num_workers == 1)  # Workers must agree, in the next step.
            if due or stop or progress.finished:
                self._checkpoint()
                saved_at = time.monotonic()
            if progress.finished:
                return
            if stop:
                message = f"Stopped and saved at step {progress.step}. The same command goes on from there."
                raise Interrupted(message, received[0] if received else signal.SIGTERM)

    def _checkpoint(self) -> None:
        # Every worker holds the same weights.
        if not all(np.isfinite(array).all() for array in self.stepper.arrays().values()):
            raise self._not_finite(f"The weights are not finite after step {self.progress.step}", _Diverged)
        with self._writing():
            if self.cluster.is_chief:
                self._save()
        self.saved_step = self.progress.step

    def _validate(self, feed: Feed, may_stop_early: bool) -> None:
        with self._writing():
            loss = self._held_out_loss(feed) if self.cluster.is_chief else math.nan
            if self.cluster.is_chief and not math.isfinite(loss):
                raise self._not_finite(f"The validation loss is not finite after step {self.progress.step}")
        if self.config.patience and may_stop_early:
            self._stop_if_stale(self._shared(loss))
        with self._writing():
            if self.monitor:
                self.monitor.after_validation(self.progress.all_steps, loss, self.review, self.progress.finished)

    def _shared(self, chiefs: float) -> float:
        return json.loads(self.cluster.broadcast(json.dumps(chiefs).encode()))

    def _held_out_loss(self, feed: Feed) -> float:
        parts = self.cluster.strategy.num_replicas_in_sync * self.accumulation_steps
        step = tf.constant(self.progress.step, tf.int64)
        if feed not in self._objectives:
            signature = [*feed.held_out_specs(), tf.TensorSpec((), tf.int64)]
            self._objectives[feed] = graph_function(self.stepper.model.held_out_objective, input_signature=signature)
        objective, batches = self._objectives[feed], feed.held_out(-(-self.config.batch_size // parts))
        return float(np.concatenate([objective(batch, noise, step)["loss"] for batch, noise in batches]).mean())

    def _stop_if_stale(self, loss: float) -> None:
        """Ends the run after `patience` validations without a lower loss. A run ends with its best weights."""
        progress, weights = self.progress, named_weights(self.stepper.model)
        progress.validations_since_best += 1
        if progress.best_loss is None or loss < progress.best_loss:
            progress.best_loss, progress.validations_since_best = loss, 0
            self.best_weights = {name: variable.numpy() for name, variable in weights.items()}
        progress.finished |= progress.validations_since_best >= self.config.patience
        if progress.finished:
            for name, variable in weights.items():
                variable.assign(self.best_weights[name])

    def _save(self) -> None:
        arrays, self.progress.loss_scale = self.stepper.arrays(), self.stepper.loss_scale
        best = {f"best/{name}": array for name, array in self.best_weights.items()}
        leader = {f"leader/{name}": array for name, array in self.candidates.leader.items()}
        checkpoints.save(self.folder.checkpoints, Checkpoint(self.progress, arrays | best | leader))

    def _not_finite(self, cause: str, kind: type[RunError] = RunError) -> RunError:
        return kind(
            f"{cause}. {self.folder.path} keeps the checkpoint of step {self.saved_step}. In another --run_dir, "
            "try a lower --config.learning_rate, a --config.clip_norm, or --precision=float32."
        )

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self.cluster.failing_together(), self._naming_write_errors():
            yield

    @contextlib.contextmanager
    def _naming_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, tf.errors.OpError) as error:
            if cause := write_failure(error):
                raise RunError(
                    f"{self.folder.path}: cannot be written ({cause}). The last good checkpoint is kept. "
                    "Free some disk space, and the same command goes on from there."
                ) from error
            raise


def _close_quietly(monitor: Monitor) -> None:
    with contextlib.suppress(tf.errors.OpError):  # A full disk has been reported, or cost only the last curves.
        monitor.close()
