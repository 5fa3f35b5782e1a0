"""`train`: settles the configuration and the data, claims the run folder, and starts or resumes the loop."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from absl import logging

from objectwise.data.errors import UserError
from objectwise.exported.snapshot import Snapshot, describe
from objectwise.models import Model
from objectwise.runner import datasets, trained
from objectwise.runner.app import App
from objectwise.runner.config import Config
from objectwise.runner.devices import describe_devices
from objectwise.runner.errors import RunError
from objectwise.runner.run_folder import FLAGS_KEY, RunFolder, differences
from objectwise.runner.stored_config import stored_config
from objectwise.runner.tasks import familiarity
from objectwise.runner.training import checkpoints
from objectwise.runner.training._signals import Signals
from objectwise.runner.training.candidates import Candidates, seed_of
from objectwise.runner.training.checkpoints import Checkpoint, Progress
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.compiler import cause_of, faster_compiler, xla_refusal
from objectwise.runner.training.example_store import ExampleStore, same_data
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.loop import Loop
from objectwise.runner.training.plan import Options, another_run, make_plan
from objectwise.runner.training.stepper import Stepper

_COMPARED = ("preset", "seed", "precision", "data", "init_from")  # Beside the settings.


def train(app: App, options: Options) -> Progress:
    """Trains in `options.run_dir` until the run is finished, from wherever it was."""
    cluster = Cluster(options.strategy)
    try:
        with contextlib.ExitStack() as cleanup:
            return _Run(app, options, cluster, cleanup).train()
    except tf.errors.UnimplementedError as error:
        if "determinis" not in cause_of(error).lower():
            raise
        raise UserError(f"--deterministic: {cause_of(error)} Train with --no-deterministic.") from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if cluster.num_workers == 1:
            raise
        raise RunError(
            "Another worker is gone. Start all workers again: they go on from the last checkpoint."
        ) from error


class _Run:
    def __init__(self, app: App, options: Options, cluster: Cluster, cleanup: contextlib.ExitStack) -> None:
        self.app, self.options, self.cluster, self.cleanup = app, options, cluster, cleanup
        self.folder = RunFolder(options.run_dir)

    def train(self) -> Progress:
        options, cluster = self.options, self.cluster
        with cluster.failing_together():
            resumed = self.folder.record_if_any() if cluster.is_chief else None
        resumed = json.loads(cluster.broadcast(json.dumps(resumed).encode()))
        with cluster.failing_together():
            start = trained.read_snapshot(self.app, options.init_from) if options.init_from else None
            self.plan = plan = make_plan(self.app, options, resumed, start.record if start else None)
            if plan.deterministic:
                tf.config.experimental.enable_op_determinism()
            config = plan.config
            if config.starts_from() and not (start or resumed):
                start = trained.read_snapshot(self.app, config.starts_from())
            self.task = self.app.task_for(config)
            trained.construct(config)  # Refuses a wrong setting before the data is read.
            if cluster.is_chief:
                self.cleanup.enter_context(self.folder.locked())
            if resumed:
                self._refuse_another_schedule(resumed)
            logging.info("%s", self._introduction(resumed is not None))
            config, stores = self._read_data(config)
        with cluster.strategy.scope():
            model = self._new_model(config)
        record = {
            "app": self.app.name,
            "preset": plan.preset,
            "config": dataclasses.asdict(config),
            "seed": plan.seed,
            "precision": plan.precision,
            "data": [store.fingerprint for store in stores],
            "init_from": _fingerprint(start) if start else resumed and resumed.get("init_from"),
            "model": describe(model),
            "input_shape": self.task.input_shape(config),
        }
        chiefs_record = json.loads(cluster.broadcast(json.dumps(record).encode()))
        with cluster.failing_together():
            if changed := self._differences(chiefs_record, record):
                raise UserError(f"Worker {cluster.worker} differs from the chief in {changed}. Give all one command.")
            if start:
                start.copy_to(model)
            checkpoint = self._open_folder(record) if cluster.is_chief else None
        if cluster.num_workers > 1:
            shared = cluster.broadcast(checkpoint.encode() if checkpoint else b"")
            checkpoint = Checkpoint.decode(shared) if shared else None
        if checkpoint and checkpoint.progress.finished:
            logging.info("%s is finished already, at step %d.", self.folder.path, checkpoint.progress.step)
            return checkpoint.progress

        with cluster.failing_together():
            if not (start or checkpoint):
                if record["init_from"]:
                    raise UserError(f"{self.folder.path}: stopped before its first checkpoint. Repeat its --init_from.")
                model.load_pretrained()
            own = stores[-1] if plan.data else None
            examples = datasets.review_examples(self.task, config, own, plan.mnist_dir) if cluster.is_chief else []
            if cluster.is_chief:
                self._remember_flags()
                familiarity.note_inputs(self.folder, model, examples)
        stepper = Stepper(model, config, cluster.strategy)
        loop = Loop(
            stepper,
            config,
            cluster,
            self.folder,
            lambda: self.task.review(model, examples, config),
            options.checkpoint_every,
            plan.accumulation_steps,
            Candidates(config, stepper, functools.partial(self._candidate, config)),
        )
        if checkpoint:
            logging.info("Resuming from step %d.", checkpoint.progress.step)
            loop.restore(checkpoint)
        devices = f"{cluster.strategy.num_replicas_in_sync} device(s): {describe_devices()}"
        logging.info("Training %s with strategy %s on %s.", plan.preset, cluster.name, devices)
        stages = zip(stores, config.stages(), strict=True)
        feeds = [Feed(store, stage, model, plan.seed, config.batch_size) for store, stage in stages]
        loop.signals = Signals(options.owns_process)
        with loop.signals.immediate():
            loop.stepper.xla = self._settle_compiler(loop, feeds[-1]) == "xla"
        return loop.run(feeds)

    def _new_model(self, config: Config, candidate: int = 0) -> Model:
        keras.utils.set_random_seed(seed_of(config, self.plan.seed, candidate))
        return trained.build_model(self.app, config, seed=self.plan.seed, dtype=self.plan.precision)

    def _candidate(self, config: Config, number: int) -> Model:
        model = self._new_model(config, number)
        model.load_pretrained()
        return model

    def _introduction(self, resumes: bool) -> str:
        preset, kind = self.plan.preset, self.app.kind(self.plan.preset)
        if resumes:  # The preset may have changed since, and its kind with it.
            return f"{self.folder.path} holds a run of the preset {preset}, which keeps its own settings."
        said = f"The preset {preset} is {kind}: {kind.meaning}." if kind else f"The preset is {preset}."
        if steps := self.plan.config.trial_steps:
            said += f" It tries {self.plan.config.candidates} candidates for {steps:,} steps each, and keeps the best."
        if preset in self.app.retired:
            said += f" It is retired: `objectwise {self.app.name}` lists the others."
        return said

    def _settle_compiler(self, loop: Loop, feed: Feed) -> str:
        """Returns "xla" or "plain", and records it: the two round differently, and a resumed run must end bit-equal."""
        cluster = self.cluster
        with cluster.failing_together():
            if self.options.compiler == "xla" and not loop.stepper.model.supports_xla:
                raise UserError("--compiler=xla: XLA cannot compile this model. Leave the flag out.")
            record = self.folder.read_record() if cluster.is_chief else {}
        unrecorded = _untimed_compiler(loop) if loop.progress.step else ""  # Runs once kept no record of it.
        recorded = cluster.broadcast(record.get("compiler", unrecorded).encode()).decode()
        chosen = self._choose_compiler(loop, feed, recorded)
        if recorded and recorded != chosen and loop.progress.step:
            logging.warning(
                "This run began with --compiler=%s, so it will not end bit-equal to one that went on.", recorded
            )
        with cluster.failing_together():
            if cluster.is_chief and chosen != recorded:
                self.folder.write_record(record | {"compiler": chosen})
        logging.info("Using --compiler=%s.", chosen)
        return chosen

    def _choose_compiler(self, loop: Loop, feed: Feed, recorded: str) -> str:
        plan, cluster = self.plan, self.cluster
        asked = cluster.broadcast(self.options.compiler.encode()).decode()
        chosen = recorded if asked == "auto" else asked
        if not plan.deterministic:
            return chosen or faster_compiler(loop.stepper, feed, loop.config.steps, plan.accumulation_steps, cluster)
        # A race of the two could end otherwise next time. And XLA lacks a deterministic form of some operations.
        chosen = chosen or _untimed_compiler(loop)
        if chosen == "xla" and (refusal := xla_refusal(loop.stepper, feed, plan.accumulation_steps, cluster)):
            if asked == "xla":
                raise UserError(f"--compiler=xla cannot be --deterministic for this model: {refusal} Leave one out.")
            logging.info("XLA cannot compile this step to be deterministic, so it runs without.")
            return "plain"
        return chosen

    def _read_data(self, config: Config) -> tuple[Config, list[ExampleStore]]:
        """Returns the configuration adapted to the data, and each stage's examples. Stages may share them."""
        plan, stores, by_data = self.plan, [], dict[Any, ExampleStore]()
        for stage in config.stages():
            key = (plan.data or (stage.dataset, stage.split), stage.arrange)
            if key not in by_data:
                source = datasets.training_source(self.task, config, stage, plan.data, plan.mnist_dir)
                folder = self.folder.path if self.cluster.is_chief else None
                config, by_data[key] = datasets.spooled(self.task, config, source, folder, stage)
                self.cleanup.callback(by_data[key].close)
            stores.append(by_data[key])
        return config, stores

    def _refuse_another_schedule(self, resumed: Mapping[str, Any]) -> None:
        """Compares what no data changes, since reading the data can take minutes."""
        plan = self.plan
        was = {**resumed, **vars(stored_config(self.app, resumed, self.folder.path))}
        asked = {field.name: getattr(plan.config, field.name) for field in dataclasses.fields(Config)}
        if changed := differences(was, {"seed": plan.seed, "precision": plan.precision} | asked):
            raise another_run(self.folder.path, changed)

    def _open_folder(self, record: Mapping[str, Any]) -> Checkpoint | None:
        """Returns the checkpoint to go on from, if the folder holds this very run."""
        if self.folder.record_file.exists():
            if changed := self._differences(self.folder.read_record(), record):
                raise another_run(self.folder.path, changed)
        else:
            self.folder.write_record({**record, FLAGS_KEY: self.plan.flags_to_remember()})
        return checkpoints.latest(self.folder.checkpoints)

    def _remember_flags(self) -> None:
        """Keeps the record true where a resumed run was given others, such as its data's new place."""
        record, flags = self.folder.read_record(), self.plan.flags_to_remember()
        if record.get(FLAGS_KEY) != flags:
            self.folder.write_record(record | {FLAGS_KEY: flags})

    def _differences(self, stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str:
        def settings(record: Mapping[str, Any]) -> dict[str, Any]:
            config = dataclasses.asdict(stored_config(self.app, record, self.folder.path))
            config = {name: value for name, value in config.items() if name not in self.task.noted_fields}
            backbone = {key: value for key, value in record["model"].items() if key == "backbone_digest"}
            return {key: record.get(key) for key in _COMPARED} | backbone | config

        if stored["app"] != asked["app"]:
            return f"app was {stored['app']}, now {asked['app']}"
        if len(stored["data"]) == len(asked["data"]) and all(map(same_data, stored["data"], asked["data"])):
            asked = {**asked, "data": stored["data"]}
        return differences(settings(stored), settings(asked))


def _untimed_compiler(loop: Loop) -> str:
    return "xla" if loop.stepper.model.supports_xla else "plain"


def _fingerprint(start: Snapshot) -> str:
    digest = hashlib.sha256(b"".join(start.weights[name].tobytes() for name in sorted(start.weights)))
    return f"weights with sha256 {digest.hexdigest()[:16]}"
