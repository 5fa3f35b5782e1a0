"""Prints every app's training speed with each compiler, its input pipeline's, and its shipped model's latency."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.runner import App
from objectwise.runner.startup import start_tensorflow

from . import measure

_APPS = flags.DEFINE_list("apps", None, "APP or APP:PRESET for each row. Default: every app's first preset.")
_SECONDS = flags.DEFINE_float("seconds", 2, "Of processor time, for each figure.")
_CHILD = flags.DEFINE_string("child", None, "Set for the processes that measure one row each.")
_EXAMPLES = 2000
_ONE_CORE = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}


def _rate(work: Callable[[], int]) -> float:
    """Returns how much `work` does in a second of processor time, after its first call."""
    work()
    began, done = time.process_time(), 0
    while (seconds := time.process_time() - began) < _SECONDS.value:
        done += work()
    return done / seconds


def _training(one_app: App, preset: str) -> dict[str, Any]:
    """Times the preset's last stage, with the steps and the feeding that `train` uses."""
    import tensorflow as tf

    from objectwise.data.readers import sources
    from objectwise.runner import datasets, trained
    from objectwise.runner.training.cluster import Cluster
    from objectwise.runner.training.compiler import faster_compiler
    from objectwise.runner.training.feed import Feed
    from objectwise.runner.training.stepper import Stepper
    from objectwise.runner.training.stretches import Stretches

    config = one_app.presets[preset]
    on_photographs = not config.dataset  # Any picture gives the backbone's features, and the steps read only those.
    config = config.replaced(dataset="multi_dsprites") if on_photographs else config
    config = config.replaced(scenes=0) if hasattr(config, "scenes") else config  # A step takes as long on any picture.
    task, stage = one_app.task_for(config), config.stages()[-1]
    mnist_dir = Path(measure.MNIST_DIR.value) if measure.MNIST_DIR.value else None
    source = datasets.held_out_source(task, config.replaced(dataset=stage.dataset), stage.split, mnist_dir)
    slow_to_draw = task.input_keys[0] in ("image", "frames")
    batches = 2 if on_photographs else 20
    examples = min(_EXAMPLES, batches * config.batch_size) if slow_to_draw else config.train_examples
    config, store = datasets.spooled(task, config, sources.first(source, examples), None, stage)
    stepper = Stepper(trained.build_model(one_app, config), config, tf.distribute.get_strategy())
    feed = Feed(store, stage, stepper.model, 0, config.batch_size)
    found: dict[str, Any] = {"default": faster_compiler(stepper, feed, config.steps, 1, Cluster("single"))}
    for compiler in ("xla", "plain") if stepper.model.supports_xla else ("plain",):
        stepper.xla, stretches, taken = compiler == "xla", Stretches(stepper, feed, range(2**30)), list[Any]()

        def train(stretches: Stretches = stretches, taken: list[Any] = taken) -> int:
            taken.append(stretches.take())
            return taken[-1].steps

        found[compiler] = config.batch_size * _rate(train)
        if compiler == found["default"]:
            wait, whole = (sum(n * x.terms[key] for n, x in taken[1:]) for key in ("data_wait_seconds", "step_seconds"))
            found["wait"] = wait / whole
    blocks = feed.blocks(range(2**30), 1)
    found["pipeline"] = config.batch_size * _rate(lambda: len(next(blocks)["weight"]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return found | {"peak": peak / 1e6}


def _latencies(name: str) -> list[float]:
    """Returns the milliseconds of a shipped model's `serving_default` at batch 1 and 16."""
    import tensorflow as tf

    from objectwise.exported import saved_model
    from objectwise.models.core.base import graph_function

    if name not in exported.names():
        return []
    function, example, _ = exported.load(name).endpoints()["serving_default"]
    serve = graph_function(function)
    if name in exported.servable_names():
        serve = tf.saved_model.load(str(saved_model.locate(name))).signatures["serving_default"]
    requests = ({key: tf.repeat(x, size, axis=0) for key, x in example.items()} for size in (1, 16))
    return [1000 / _rate(lambda request=request: bool(serve(**request))) for request in requests]  # type: ignore[misc]


def _in_own_process(row: str) -> dict[str, Any]:
    command = [sys.executable, "-m", __spec__.name, f"--child={row}", f"--seconds={_SECONDS.value}"]
    done = subprocess.run(
        [*command, *measure.digit_flags()], env=os.environ | _ONE_CORE, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    apps = all_apps()
    if _CHILD.value:
        start_tensorflow()
        name, preset = _CHILD.value.split(":")
        print(json.dumps(_training(apps[name], preset) | {"latencies": _latencies(f"{name}_{preset}")}))
        return
    print(f"On one core of {measure.processor()}:\n")
    columns = ("with XLA", "plain", "default", "data wait", "pipeline alone", "peak MB", "batch 1, ms", "batch 16, ms")
    measure.print_heading("app", "preset", *columns)
    faults: list[str] = []
    for name, preset in (row.partition(":")[::2] for row in _APPS.value or apps):
        preset = preset or apps[name].default_preset(own_data=False)
        found = _in_own_process(f"{name}:{preset}")
        rate, rates = found[found["default"]], [found.get(compiler, 0) for compiler in ("xla", "plain")]
        cells = [*(f"{x:,.0f}" if x else "" for x in rates), found["default"], f"{found['wait']:.1%}"]
        cells += [f"{found['pipeline'] / rate:,.0f}×", f"{found['peak']:,.0f}"]
        limits = {
            "its default is over 10% slower than the other compiler": rate < 0.9 * max(rates),
            "it waits for data for 10% of a step or more": found["wait"] >= 0.1,
            "its input pipeline is under ten times as fast as its step": found["pipeline"] < 10 * rate,
        }
        faults += [f"{name}: {limit}." for limit, broken in limits.items() if broken]
        measure.print_row(f"`{name}`", f"`{preset}`", *cells, *(f"{x:,.1f}" for x in found["latencies"]))
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    app.run(main)
