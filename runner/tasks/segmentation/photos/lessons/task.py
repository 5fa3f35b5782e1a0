"""The task of a model that learns from scenes which are put together out of the user's pictures."""

from collections.abc import Iterator

from absl import logging

from objectwise.data.example import Example, Source
from objectwise.runner.tasks import teaching
from objectwise.runner.tasks.segmentation.photos.lessons import _course
from objectwise.runner.tasks.segmentation.photos.settings import PhotoConfig, VotingConfig
from objectwise.runner.tasks.segmentation.photos.video_task import PhotosAndVideo


class TaughtPhotos(PhotosAndVideo):
    """A resumed run knows its data by each example's `source`."""

    computed_keys = ("features", "salience", "middle", "image", "patch_label", "lessons", "grouping_weight")

    def adapt(self, config: PhotoConfig, source: Source) -> PhotoConfig:
        assert isinstance(config, VotingConfig)
        if config.scenes and not config.starts_from():
            logging.info(
                "With no model to start from, it learns from the pictures as they are. See docs/models/affinity.md."
            )
            config = config.replaced(scenes=0, start="")
        return super().adapt(config, source)

    def model_inputs(self, example: Example, config: PhotoConfig) -> Example:
        return super().model_inputs(example, config) | {"source": teaching.digest(example)}

    def training_inputs(self, source: Source, config: PhotoConfig) -> Iterator[Example]:
        assert isinstance(config, VotingConfig)
        if not config.scenes:
            yield from super().training_inputs(source, config)
            return
        for scene in _course.scenes_of(source, config):
            notes = {key: scene.pop(key) for key in ("grouping_weight", "source")}
            yield self._described(scene, scene["image"], config) | notes
