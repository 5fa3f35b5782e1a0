"""A trained model with its task, as `objectwise.load` returns it."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from objectwise.api import _forks
from objectwise.data.errors import UserError
from objectwise.runner import Config
from objectwise.runner.prompts import Prompt

if TYPE_CHECKING:
    from objectwise.models import Model
    from objectwise.runner.reporting.results import Result
    from objectwise.runner.tasks.base import Task


class Predictor:
    """Call it on images, or `track` a video. The results are those that `objectwise predict` writes.

    Attributes:
        name: what it was loaded from.
        keras_model: the trainable model. Later results use whatever weights it then has.
        config: its settings.
    """

    def __init__(self, name: str, keras_model: "Model", config: Config, task: "Task") -> None:
        self.name, self.keras_model, self.config, self._task = name, keras_model, config, task

    def __call__(
        self,
        inputs: Any,
        *,
        points: Any = None,
        not_points: Any = None,
        boxes: Any = None,
        like: Any = None,
        like_in: Any = None,
    ) -> Any:
        """Returns the result for a path, a PIL image or an array, and a list for a list, a folder or a batch.

        The other arguments are prompts, which `affinity` takes, one kind at a time.

        Args:
            inputs: one or several.
            points: the x and y of clicks on one object.
            not_points: clicks off that object.
            boxes: x, y, width and height, around one object each.
            like: such boxes around examples of what to find, or a dict from names to those.
            like_in: the picture of the examples, if that is not the only input.
        """
        from objectwise.api import _inputs, _videos

        _forks.refuse_if_forked()
        task = self._task
        if like_in is not None and like is None:
            raise UserError("like_in names the picture of some examples. Give their boxes as like.")
        if prompt := Prompt.of(points, not_points, boxes, like):
            theirs = None if like_in is None else _inputs.image_example(like_in, "like_in", self.config.reading)
            task = task.prompted(prompt, theirs["image"] if theirs else None)
        items, several = (
            (_videos.as_clip(inputs, self.config), False)
            if task.takes_clips
            else _inputs.items(inputs, self._task, self.config)
        )
        results = []
        for name, result in task.results(self.keras_model, ((x.name, x.load()) for x in items), self.config):
            result.name = name
            results.append(result)
        for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
            names = [result.name for result in results if warning in result.warnings]
            warnings.warn(f"{names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {warning}", stacklevel=2)
        return results if several or len(results) != 1 else results[0]

    def track(self, video: Any, boxes: Any = None, *, like: Any = None) -> Iterator[Any]:
        """Yields a result for each frame, as it is read.

        Args:
            video: a video file, a folder of frames, or any iterable of paths, PIL images or arrays, such as a camera's.
            boxes: for a tracker, each object's x, y, width and height in the first frame, or a file of annotations.
            like: for `affinity`, boxes around examples in the first frame, or a dict from names to those.
        """
        from objectwise.api import _videos
        from objectwise.runner.tasks.segmentation.finishing import of_frames

        _forks.refuse_if_forked()
        if boxes is not None and not self._task.takes_boxes:
            raise UserError(f"{self.name} takes no boxes. Leave them out, or load a tracker such as pursuit_general.")
        task = self._task.prompted(prompt) if (prompt := Prompt.of(None, None, None, like)) else self._task
        one, frames, sightings = _videos.opened(video, boxes, task.takes_boxes, self.config)
        task = task.for_video(one) if one else task
        results = of_frames(lambda images: task.track(self.keras_model, images, self.config, sightings), frames)
        return _named(results, f"{one.stem}-" if one else "")

    def __repr__(self) -> str:
        return f"<Predictor {self.name}: {type(self.keras_model).__name__}>"


def _named(results: Iterator["Result"], video_name: str) -> Iterator["Result"]:
    from objectwise.runner.tasks.segmentation.writers import NOTHING_MOVES

    given, is_still = set[str](), False
    for index, result in enumerate(results):
        is_still = (is_still or not index) and getattr(result, "tracks", None) == []
        result.name = f"{video_name}{index:06}"
        for warning in (warning for warning in result.warnings if warning not in given):
            warnings.warn(f"{result.name}: {warning}", stacklevel=2)
            given.add(warning)
        yield result
    if is_still:
        warnings.warn(NOTHING_MOVES, stacklevel=2)
