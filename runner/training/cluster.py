"""The devices and worker processes that train together."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from objectwise.data.errors import UserError
from objectwise.runner.errors import RunError


class Cluster:
    """A `tf.distribute` strategy, and messages between its workers. Make it before any other TensorFlow operation."""

    def __init__(self, name: str = "auto") -> None:
        if name == "auto":
            several_gpus = len(tf.config.list_physical_devices("GPU")) > 1
            name = "multi_worker" if _tf_config_tasks() else "mirrored" if several_gpus else "single"
        self.name, self.worker, self.num_workers = name, 0, 1
        if name == "multi_worker":
            if not (tasks := _tf_config_tasks()):
                raise UserError("--strategy=multi_worker needs a cluster in TF_CONFIG. See docs/scaling.md.")
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            resolver = self.strategy.cluster_resolver
            self.worker, self.num_workers = tasks.index((resolver.task_type, resolver.task_id)), len(tasks)
        elif name == "mirrored":
            self.strategy = _mirrored_strategy()
        else:
            self.strategy = tf.distribute.get_strategy()

    @property
    def is_chief(self) -> bool:
        return self.worker == 0

    def broadcast(self, message: bytes, sender: int = 0) -> bytes:
        """Returns one worker's message on every worker. All must call it, and need no disk in common."""
        if self.num_workers == 1:
            return message
        mine = message if self.worker == sender else b""
        length = int(self._sum(np.array([len(mine)]))[0])
        words = np.frombuffer(mine.ljust(length // 8 * 8 + 8, b"\0"), np.int64)
        return self._sum(words).tobytes()[:length]

    def _sum(self, values: np.ndarray) -> np.ndarray:
        """Adds one array from each worker."""
        per_worker = self.strategy.num_replicas_in_sync // self.num_workers
        on_replicas = self.strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(values * (context.replica_id_in_sync_group % per_worker == 0), tf.int64)
        )
        return self.strategy.reduce("SUM", on_replicas, axis=None).numpy()

    @contextlib.contextmanager
    def failing_together(self) -> Iterator[None]:
        """Stops every worker if one fails in this block, where the others would wait for it for ever."""
        if self.num_workers == 1:
            yield
            return
        failure: Exception | None = None
        try:
            yield
        except (UserError, RunError, OSError) as error:
            failure = error
        failed = self._sum(np.eye(self.num_workers, dtype=np.int64)[self.worker] * (failure is not None))
        if failed.any():
            sender = int(failed.argmax())
            by_user, text = json.loads(
                self.broadcast(json.dumps([isinstance(failure, UserError), str(failure)]).encode(), sender)
            )
            raise failure or (UserError if by_user else RunError)(f"Worker {sender} stopped. {text}")


@functools.cache  # A second one in a process would reuse the first one's keys for its collective operations.
def _mirrored_strategy() -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def _tf_config_tasks() -> list[tuple[str, int]]:
    """Returns the training tasks that TF_CONFIG names, with the chief first."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        jobs = config.get("cluster", {})
        tasks = [(job, index) for job in ("chief", "worker") for index in range(len(jobs.get(job, ())))]
        if jobs and (config["task"]["type"], int(config["task"]["index"])) not in tasks:
            raise ValueError("its task is not a chief or worker of its cluster")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"TF_CONFIG is not valid ({error!r}). See docs/scaling.md, or unset it.") from error
    return tasks
