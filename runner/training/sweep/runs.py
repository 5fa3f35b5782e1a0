"""Runs what a sweep's folder still lacks. Each finished run is one JSON file there."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf
from absl import logging

from objectwise.data import files
from objectwise.data.example import Example
from objectwise.data.readers import sources
from objectwise.models import LatentModel
from objectwise.runner import datasets, trained
from objectwise.runner.app import App
from objectwise.runner.reporting import predicting
from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.density import likelihood
from objectwise.runner.tasks.density.task import Density
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.compiler import faster_compiler
from objectwise.runner.training.example_store import ExampleStore
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.stepper import Stepper
from objectwise.runner.training.stretches import Stretches
from objectwise.runner.training.sweep import plan, summary
from objectwise.runner.training.sweep.plan import FORMAT_VERSION


@dataclasses.dataclass(frozen=True)
class Options:
    """The flags of `sweep`, which `docs/estimators.md` explains."""

    output: Path
    preset: str
    estimators: Sequence[str]
    particles: Sequence[int]
    seeds: int
    data: Path | None = None
    mnist_dir: Path | None = None


def sweep(app: App, config: Any, options: Options) -> list[dict[str, Any]]:
    """Finishes the sweep, writes its report, and returns the quartiles for each estimator and particle count."""
    task, cells = app.task_for(config), [(name, count) for name in options.estimators for count in options.particles]
    for estimator, particles in cells:  # Refuses a wrong one before hours go into the others.
        trained.construct(dataclasses.replace(config, estimator=estimator, particles=particles))
    source = datasets.training_source(task, config, config.stages()[0], options.data, options.mnist_dir)
    names = (plan.SETTINGS_FILE, "runs", REPORT, *summary.PICTURES)
    with contextlib.ExitStack() as cleanup:
        output = cleanup.enter_context(OutputFolder(options.output, names, predicting.input_paths(options.data)))
        config, store = datasets.spooled(task, config, source, options.output)
        cleanup.callback(store.close)
        settings = {"app": app.name, "preset": options.preset, "data": store.fingerprint} | dataclasses.asdict(config)
        plan.record_or_compare(options.output, settings)
        (options.output / "runs").mkdir(exist_ok=True)
        data, runs = _Data(app, config, store, options), dict[tuple[str, int], list[dict[str, Any]]]()
        for estimator, particles in cells:
            seeds = None
            for seed in range(options.seeds):
                path = options.output / "runs" / f"{estimator}-k{particles}-seed{seed}.json"
                if not path.exists():
                    own = dataclasses.replace(config, estimator=estimator, particles=particles)
                    seeds = seeds or _Seeds(app, own, data)
                    files.write_json(path, {"format_version": FORMAT_VERSION} | seeds.run(seed, path.stem))
                run = files.read_versioned_json(path, FORMAT_VERSION, ("curve", "scores"))
                runs.setdefault((estimator, particles), []).append(run)
        return summary.write(output, f"{app.name} sweep of {options.preset}", runs)


class _Data:
    """The examples that all runs share. The user's data is validated and scored on its held-out part."""

    def __init__(self, app: App, config: Any, store: ExampleStore, options: Options) -> None:
        task, self.store = app.task_for(config), store
        self.validation = datasets.review_examples(task, config, store if options.data else None, options.mnist_dir)
        self.test = self.validation
        if not options.data:
            source = datasets.held_out_source(task, config, config.test_split, options.mnist_dir)
            self.test = [item.load() for item in sources.first(source, config.test_examples)()]


class _Seeds:
    """Trains one configuration from any seed with `train`'s steps, and compiles it only once."""

    def __init__(self, app: App, config: Any, data: _Data) -> None:
        self.app, self.config, self.data, self.task = app, config, data, cast(Density, app.task_for(config))
        self.model: LatentModel = trained.build_model(app, config)
        self.stepper = Stepper(self.model, config, tf.distribute.get_strategy())
        self.untrained = [(variable, variable.numpy()) for variable in self.stepper.variables().values()]
        self.stepper.xla = faster_compiler(self.stepper, self._feed(0), config.steps, 1, Cluster("single")) == "xla"

    def _feed(self, seed: int) -> Feed:
        return Feed(self.data.store, self.config.stages()[0], self.model, seed, self.config.batch_size)

    def run(self, seed: int, name: str) -> dict[str, Any]:
        """Returns the validation `curve` and the test `scores`, which are empty if the run diverged."""
        for variable, value in self.untrained:
            variable.assign(value)
        keras.utils.set_random_seed(seed)
        self.model.set_weights(trained.build_model(self.app, self.config).get_weights())
        curve, scores, began = [], {}, time.monotonic()
        for step, loss in self._train(seed, name):
            found = self._score(self.data.validation, likelihood.FEW_PARTICLES)
            if not np.isfinite([loss, *found.values()]).all():
                logging.warning("%s diverged by step %d, and is left out of the quartiles.", name, step)
                break
            curve.append({"step": step} | found)
        else:
            scores = self._score(self.data.test, self.config.test_particles)
        return {"curve": curve, "scores": scores, "seconds": round(time.monotonic() - began, 1)}

    def _score(self, examples: Sequence[Example], particles: int) -> dict[str, float]:
        scores = self.task.scores(self.model, examples, self.config, particles)
        return {key: x for key, x in scores.items() if not key.endswith(("examples", "standard_error"))}

    def _train(self, seed: int, name: str) -> Iterator[tuple[int, float]]:
        """Yields the step and the recent loss at each validation."""
        config, stretches = self.config, Stretches(self.stepper, self._feed(seed), range(self.config.steps))
        with progress_bar(desc=name, total=config.steps, unit="step") as bar:
            while stretches.step < config.steps:
                taken, result = stretches.take([config.validate_every])
                bar.update(taken)
                if stretches.step % config.validate_every == 0 or stretches.step == config.steps or not result.finite:
                    yield stretches.step, result.terms["loss"] if result.finite else math.nan
