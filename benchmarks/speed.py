"""Prints every app's training speed, wait for data, peak memory and serving latency, with its default preset."""

import statistics
import tempfile
import time
from pathlib import Path

from absl import app, flags, logging

from objectwise.apps import all_apps
from objectwise.runner.startup import start_tensorflow

from . import measure

_STEPS = flags.DEFINE_integer("steps", 500, "How many steps to train for.", lower_bound=100)


def _mean_after_compiling(run_dir: Path, tag: str) -> float:
    import tensorflow as tf
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(run_dir / "tensorboard"), size_guidance={"tensors": 0}).Reload().Tensors(tag)
    return statistics.mean(float(tf.make_ndarray(event.tensor_proto)) for event in events[1:])


def _latencies(export: Path) -> list[float]:
    """Returns the median milliseconds of `serving_default` at batch 1 and 64."""
    import tensorflow as tf

    from objectwise import exported

    serve = tf.saved_model.load(str(export)).signatures["serving_default"]
    example, medians = exported.load(export).endpoints()["serving_default"].example, []
    for batch_size in (1, 64):
        request, times = {key: tf.repeat(value, batch_size, axis=0) for key, value in example.items()}, []
        for _ in range(12):
            began = time.perf_counter()
            serve(**request)
            times.append(1000 * (time.perf_counter() - began))
        medians.append(statistics.median(times[2:]))
    return medians


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory counts its parent's, so all training comes before this process loads TensorFlow.
        trained = {}
        for name in all_apps():
            run_dir = f"--run_dir={scratch}/{name}"
            trained[name] = measure.objectwise(
                name, "train", run_dir, f"--steps={_STEPS.value}", *measure.digit_flags()
            )
            measure.objectwise(name, "export", run_dir, f"--output={scratch}/{name}/export")
        start_tensorflow()
        print(f"On {measure.processor()}:\n")
        measure.print_heading("app", "preset", "examples/s", "data wait", "peak MB", "batch 1, ms", "batch 64, ms")
        shares = []
        for name, one_app in all_apps().items():
            preset, folder = one_app.default_preset(own_data=False), Path(scratch, name)
            step, wait = (_mean_after_compiling(folder, f"train/{x}_seconds") for x in ("step", "data_wait"))
            shares.append(wait / step)
            speed, memory = one_app.presets[preset].batch_size / step, trained[name].peak_megabytes
            latencies = (f"{latency:.0f}" for latency in _latencies(folder / "export/1"))
            measure.print_row(name, preset, f"{speed:.0f}", f"{shares[-1]:.1%}", f"{memory:.0f}", *latencies)
    if max(shares) >= 0.1:
        raise SystemExit("An app waits for data for 10% of a step or more.")


if __name__ == "__main__":
    app.run(main)
