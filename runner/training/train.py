"""`train`: settles the configuration and the data, claims the run folder, and starts or resumes the loop."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from absl import logging

from objectwise.data.errors import UserError
from objectwise.exported.snapshot import Snapshot, describe
from objectwise.runner import datasets, overrides, trained
from objectwise.runner._devices import describe_devices
from objectwise.runner.app import App
from objectwise.runner.config import Config
from objectwise.runner.errors import RunError
from objectwise.runner.run_folder import RunFolder, differences
from objectwise.runner.tasks import _familiarity
from objectwise.runner.training import checkpoints
from objectwise.runner.training._compiler import faster_compiler
from objectwise.runner.training._signals import Signals
from objectwise.runner.training.checkpoints import Checkpoint, Progress
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.example_store import ExampleStore
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.loop import Loop
from objectwise.runner.training.stepper import Stepper


@dataclasses.dataclass(frozen=True)
class Options:
    """The flags of `train`, which `docs/commands.md` explains. `overrides` holds the `--config.FIELD` flags."""

    run_dir: Path
    preset: str | None = None
    overrides: Sequence[str] = ()
    data: Path | None = None
    mnist_dir: Path | None = None
    init_from: str | None = None
    seed: int = 0
    strategy: str = "auto"
    precision: str = "float32"
    accumulation_steps: int = 1
    checkpoint_every: int = 0
    compiler: str = "auto"
    deterministic: bool = False
    owns_process: bool = False  # Whether Ctrl-C may end the process while it compiles.


def train(app: App, options: Options) -> Progress:
    """Trains in `options.run_dir` until the run is finished, from wherever it was."""
    if options.deterministic:
        tf.config.experimental.enable_op_determinism()
    cluster = Cluster(options.strategy)
    try:
        with contextlib.ExitStack() as cleanup:
            return _Run(app, options, cluster, cleanup).train()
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
            edition = self._edition_of_preset() if cluster.is_chief else 0
        edition = int(cluster.broadcast(str(edition).encode()))
        with cluster.failing_together():
            start = trained.read_snapshot(self.app, options.init_from) if options.init_from else None
            preset, config = self._configure(start, edition)
            self.task = self.app.task_for(config)
            trained.construct(config)  # Refuses a wrong setting before the data is read.
            if cluster.is_chief:
                self.cleanup.enter_context(self.folder.locked())
                self._refuse_another_schedule(preset, config)
            config, stores = self._read_data(config)
        keras.utils.set_random_seed(options.seed)
        with cluster.strategy.scope():
            model = trained.build_model(self.app, config, seed=options.seed, dtype=options.precision)
        record = {
            "app": self.app.name,
            "preset": preset,
            "config": dataclasses.asdict(config),
            "seed": options.seed,
            "precision": options.precision,
            "data": [store.fingerprint for store in stores],
            "init_from": start and _fingerprint(start),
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
                model.load_pretrained()
            own = stores[-1] if options.data else None
            examples = datasets.review_examples(self.task, config, own, options.mnist_dir) if cluster.is_chief else []
            if cluster.is_chief:
                _familiarity.note_inputs(self.folder, model, examples)
        loop = Loop(
            Stepper(model, config, cluster.strategy),
            config,
            cluster,
            self.folder,
            lambda: self.task.review(model, examples, config),
            options.checkpoint_every,
            options.accumulation_steps,
        )
        if checkpoint:
            logging.info("Resuming from step %d.", checkpoint.progress.step)
            loop.restore(checkpoint)
        devices = f"{cluster.strategy.num_replicas_in_sync} device(s): {describe_devices()}"
        logging.info("Training %s with strategy %s on %s.", preset, cluster.name, devices)
        stages = zip(stores, config.stages(), strict=True)
        feeds = [Feed(store, stage, model, options.seed, config.batch_size) for store, stage in stages]
        loop.signals = Signals(options.owns_process)
        with loop.signals.immediate():
            loop.stepper.xla = self._settle_compiler(loop, feeds[-1]) == "xla"
        return loop.run(feeds)

    def _settle_compiler(self, loop: Loop, feed: Feed) -> str:
        """Returns "xla" or "plain", and records it: the two round differently, and a resumed run must end bit-equal."""
        options, cluster, supported = self.options, self.cluster, loop.stepper.model.supports_xla
        with cluster.failing_together():
            if options.compiler == "xla" and not supported:
                raise UserError("--compiler=xla: XLA cannot compile this model. Leave the flag out.")
            record = self.folder.read_record() if cluster.is_chief else {}
        of_version_1 = "xla" if supported else "plain"
        recorded = cluster.broadcast(
            record.get("compiler", of_version_1 if loop.progress.step else "").encode()
        ).decode()
        chosen = cluster.broadcast(options.compiler.encode()).decode()
        if chosen == "auto":
            chosen = recorded or (of_version_1 if options.deterministic else "")
            chosen = chosen or faster_compiler(
                loop.stepper, feed, loop.config.steps, options.accumulation_steps, cluster
            )
        elif recorded and recorded != chosen and loop.progress.step:
            logging.warning(
                "This run began with --compiler=%s, so it will not end bit-equal to one that went on.", recorded
            )
        with cluster.failing_together():
            if cluster.is_chief and chosen != recorded:
                self.folder.write_record(record | {"compiler": chosen})
        logging.info("Using --compiler=%s.", chosen)
        return chosen

    def _editions(self) -> tuple[str, list[Config]]:
        """Returns the preset's name, and its settings now and in earlier releases."""
        preset = self.options.preset or self.app.preset_for(self.options.data)
        return preset, [self.app.preset(preset), *self.app.former_presets.get(preset, ())]

    def _edition_of_preset(self) -> int:
        """Returns which of `_editions` is nearest to the run that the folder holds."""
        preset, editions = self._editions()
        if len(editions) == 1 or (self.options.init_from and not self.options.preset):
            return 0
        record = self.folder.read_record() if self.folder.record_file.exists() else {}
        if (record.get("app"), record.get("preset")) != (self.app.name, preset):
            return 0
        stored = vars(trained.stored_config(self.app, record, self.folder.path))
        asked = [vars(overrides.apply(edition, self.options.overrides)) for edition in editions]
        return min(range(len(asked)), key=lambda index: len(asked[index].items() - stored.items()))

    def _configure(self, start: Snapshot | None, edition: int) -> tuple[str, Config]:
        options = self.options
        if start and not options.preset:
            preset, config = start.record["preset"], trained.stored_config(self.app, start.record, start.origin)
        else:
            preset, editions = self._editions()
            config = editions[edition]
        return preset, overrides.apply(config, options.overrides)

    def _read_data(self, config: Config) -> tuple[Config, list[ExampleStore]]:
        """Returns the configuration adapted to the data, and each stage's examples. Stages may share them."""
        options, stores, by_data = self.options, [], dict[Any, ExampleStore]()
        for stage in config.stages():
            key = (options.data or (stage.dataset, stage.split), stage.arrange)
            if key not in by_data:
                source = datasets.training_source(self.task, config, stage, options.data, options.mnist_dir)
                folder = self.folder.path if self.cluster.is_chief else None
                config, by_data[key] = datasets.spooled(self.task, config, source, folder, stage)
                self.cleanup.callback(by_data[key].close)
            stores.append(by_data[key])
        return config, stores

    def _refuse_another_schedule(self, preset: str, config: Config) -> None:
        """Compares what no data changes, since reading the data can take minutes."""
        stored = self.folder.read_record() if self.folder.record_file.exists() else {}
        if stored.get("app") == self.app.name:
            was = stored | vars(trained.stored_config(self.app, stored, self.folder.path))
            asked = {field.name: getattr(config, field.name) for field in dataclasses.fields(Config)}
            if changed := differences(was, {"preset": preset, "seed": self.options.seed} | asked):
                raise self._another_run(changed)

    def _another_run(self, changed: str) -> UserError:
        return UserError(
            f"{self.folder.path}: made with another configuration: {changed}. Repeat its settings, or "
            f"choose another --run_dir; there, --init_from={self.folder.path} starts from its weights."
        )

    def _open_folder(self, record: Mapping[str, Any]) -> Checkpoint | None:
        """Returns the checkpoint to go on from, if the folder holds this very run."""
        if self.folder.record_file.exists():
            if changed := self._differences(self.folder.read_record(), record):
                raise self._another_run(changed)
        else:
            self.folder.write_record(record)
        return checkpoints.latest(self.folder.checkpoints)

    def _differences(self, stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str:
        def settings(record: Mapping[str, Any]) -> dict[str, Any]:
            config = dataclasses.asdict(trained.stored_config(self.app, record, self.folder.path))
            return {key: record.get(key) for key in ("preset", "seed", "precision", "data", "init_from")} | config

        if stored["app"] != asked["app"]:
            return f"app was {stored['app']}, now {asked['app']}"
        return differences(settings(stored), settings(asked))


def _fingerprint(start: Snapshot) -> str:
    digest = hashlib.sha256(b"".join(start.weights[name].tobytes() for name in sorted(start.weights)))
    return f"weights with sha256 {digest.hexdigest()[:16]}"
