"""TFDS builders for the generated sets. After importing this module, `tfds.load("objectwise_shapes")` works offline."""

import abc
import contextlib
import dataclasses
import hashlib
import io
import itertools
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tqdm import tqdm

from objectwise.data import catalog, labels
from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.data.generators import generated
from objectwise.data.generators.crowds import scenes as crowds
from objectwise.data.readers import mnist


@dataclasses.dataclass(eq=False)
class SceneConfig(tfds.core.BuilderConfig):
    """Which scenes to prepare. TFDS knows prepared data by `name` alone, so build one with `scene_config`."""

    seed: int = 0
    splits: tuple[str, ...] = ()
    count: int = 0


def scene_config(seed: int = 0, splits: tuple[str, ...] = (), count: int = 0) -> SceneConfig:
    """Returns the configuration for the first `count` scenes (0: all) of some splits (none: all of whole scenes)."""
    name = "_".join(
        [*(splits or ["scenes"]), *([f"seed{seed}"] if seed else []), *([f"first{count}"] if count else [])]
    )
    return SceneConfig(name=name, seed=seed, splits=splits, count=count)


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would ask its cloud bucket about a set that exists only here."""


@contextlib.contextmanager
def _without_tfds_progress() -> Iterator[None]:
    """TFDS would print that it is downloading, and draw three bars."""
    tfds.disable_progress_bar()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        tfds.enable_progress_bar()


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Prepares one of `catalog.PREPARED`. A subclass gives its `_info` and its `_scenes`."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: tuple[SceneConfig, ...] = (scene_config(),)
    code_path = tfds.core.Path(__file__)  # TFDS cannot find it in an editable install.

    def __init__(self, *, mnist_dir: str | Path | None = None, config: Any = None, **kwargs: Any) -> None:
        self.set_name, self.mnist_dir = self.name.removeprefix("objectwise_"), mnist_dir
        if isinstance(config, SceneConfig):  # TFDS refuses a second object under a name that it knows.
            config = self.builder_configs.get(config.name, config)
        if mnist_dir is not None and catalog.SETS[self.set_name].needs_digits:
            # Other digits, such as Fashion-MNIST's, make other scenes.
            config = config if isinstance(config, SceneConfig) else self.builder_configs[config or "scenes"]
            digest = hashlib.sha256(
                b"".join(mnist.load_digits(s, mnist_dir).images.tobytes() for s in ("train", "test"))
            )
            config = dataclasses.replace(config, name=f"{config.name}_{digest.hexdigest()[:8]}")
        super().__init__(config=config, **kwargs)

    @abc.abstractmethod
    def _scenes(self, split: str) -> Iterator[Example]: ...

    def _described(self, features: dict[str, Any]) -> tfds.core.DatasetInfo:
        description, connector = catalog.SETS[self.set_name].description, tfds.features.FeaturesDict(features)
        return _LocalInfo(builder=self, description=description, features=connector, disable_shuffling=True)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator[tuple[int, Example]]]:
        on_request = (generated.SINGLE_OBJECTS, "train_")
        whole_scenes = [split for split in catalog.SETS[self.set_name].sizes if not split.startswith(on_request)]
        return {split: self._generate_examples(split) for split in self.builder_config.splits or whole_scenes}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, Example]]:
        size = catalog.find(self.set_name, split).sizes[split]
        count, pause = min(self.builder_config.count or size, size), 0.2 if sys.stderr.isatty() else 10
        wanted = itertools.islice(self._scenes(split), count)
        yield from enumerate(tqdm(wanted, f"preparing {self.set_name}", count, unit=" scenes", mininterval=pause))

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        """Prepares the set once, however many processes ask. TFDS renames it into place when it is whole."""
        folder = Path(self.data_dir)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder.parent / ".lock"):
                for leftover in folder.parent.glob("*incomplete*"):
                    shutil.rmtree(leftover)
                if not folder.exists():
                    offline = download_config or tfds.download.DownloadConfig(try_download_gcs=False)
                    with _without_tfds_progress():
                        super().download_and_prepare(download_config=offline, **kwargs)
                    return
        self.info.read_from_directory(self.data_dir)


class ObjectwiseCrowds(_Builder):
    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Tensor(shape=(crowds.SIDE, crowds.SIDE, 3), dtype=np.uint8, encoding="zlib"),
            "label": tfds.features.Tensor(shape=(crowds.SIDE, crowds.SIDE), dtype=np.int32, encoding="zlib"),
        }
        return self._described(features)

    def _scenes(self, split: str) -> Iterator[Example]:
        return crowds.generate(split, self.builder_config.seed)


class SceneBuilder(_Builder, skip_registration=True):  # type: ignore[call-arg]
    """Prepares one of `generated.SETS`. The features are those of `scenes`.

    Args:
        mnist_dir: a folder of IDX files, for the sets that are built from digits. Without it TFDS fetches MNIST.
    """

    BUILDER_CONFIGS: tuple[SceneConfig, ...] = (scene_config(), scene_config(splits=(generated.SINGLE_OBJECTS,)))

    def _info(self) -> tfds.core.DatasetInfo:
        scenes = generated.SETS[self.set_name]
        time = (scenes.frames,) if scenes.frames else ()
        size = (*time, scenes.side, scenes.width or scenes.side)
        per_object = {
            "masks": tfds.features.Tensor(shape=size, dtype=np.bool_, encoding="zlib"),
            "color": tfds.features.Tensor(shape=(scenes.channels,), dtype=np.float32),
            "shape": np.int32,
            **{axis: tfds.features.Tensor(shape=time, dtype=np.float32) if time else np.float32 for axis in "xy"},
        } | dict.fromkeys(scenes.more_factors, np.float32)
        features = {
            scenes.input_key: tfds.features.Tensor(shape=(*size, scenes.channels), dtype=np.uint8, encoding="zlib"),
            "label": tfds.features.Tensor(shape=size, dtype=np.uint8, encoding="zlib"),
        } | {name: tfds.features.Sequence(feature) for name, feature in per_object.items()}
        features |= {name: tfds.features.Tensor(shape=x.shape, dtype=x.dtype) for name, x in scenes.whole_scene.items()}
        return self._described(features)

    def _scenes(self, split: str) -> Iterator[Example]:
        return generated.generate(self.set_name, split, self.builder_config.seed, self.mnist_dir)


class ObjectwiseShapes(SceneBuilder):
    pass


class ObjectwiseBars(SceneBuilder):
    pass


class ObjectwiseCorners(SceneBuilder):
    pass


class ObjectwiseSuperposition(SceneBuilder):
    pass


class ObjectwiseMnistShape(SceneBuilder):
    pass


class ObjectwiseThreeDigits(SceneBuilder):
    pass


class _WholeSceneBuilder(SceneBuilder, skip_registration=True):  # type: ignore[call-arg]
    BUILDER_CONFIGS = SceneBuilder.BUILDER_CONFIGS[:1]  # It has no split of single objects.


class ObjectwiseTetrominoes(_WholeSceneBuilder):
    pass


class ObjectwiseSprites(_WholeSceneBuilder):
    pass


class ObjectwiseMultiDsprites(_WholeSceneBuilder):
    pass


class ObjectwiseMultiDspritesBinarized(_WholeSceneBuilder):
    pass


class ObjectwiseMultiDspritesColored(_WholeSceneBuilder):
    pass


class ObjectwiseTwoToneSprites(_WholeSceneBuilder):
    pass


class ObjectwiseMovingSprites(_WholeSceneBuilder):
    pass


class ObjectwiseSmallShapes(_WholeSceneBuilder):
    pass


class ObjectwiseBeads(_WholeSceneBuilder):
    pass


class ObjectwiseTexturedMnist1(_WholeSceneBuilder):
    pass


class ObjectwiseTexturedMnist2(_WholeSceneBuilder):
    pass


class ObjectwiseFlyingShapes(_WholeSceneBuilder):
    pass


class ObjectwiseFlyingMnist(_WholeSceneBuilder):
    pass


class ObjectwiseBalls(_WholeSceneBuilder):
    pass


class ObjectwiseBallsCurtain(_WholeSceneBuilder):
    pass


def prepared_examples(
    name: str, split: str, keys: tuple[str, ...], seed: int = 0, count: int = 0, mnist_dir: str | Path | None = None
) -> Iterator[Example]:
    """Yields some features of a split, in order. It is prepared in TFDS's data folder on first use."""
    catalog.find(name, split)
    builder = tfds.builder_cls(f"objectwise_{name}")(config=scene_config(seed, (split,), count), mnist_dir=mnist_dir)
    builder.download_and_prepare()
    dataset = builder.as_dataset(
        split,
        decoders=tfds.decode.PartialDecoding(set(keys) & builder.info.features.keys()),
        read_config=tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1, override_buffer_size=1 << 20),
    )
    try:
        for batch in dataset.batch(256).as_numpy_iterator():
            columns = labels.with_wide_label(batch).values()
            yield from (dict(zip(batch, values, strict=True)) for values in zip(*columns, strict=True))
    except tf.errors.OpError as error:
        raise UserError(f"{builder.data_dir}: this prepared data set is damaged. Delete the folder.") from error
