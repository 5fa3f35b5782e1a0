import pkgutil
from pathlib import Path

import pytest

from objectwise.runner import Config, datasets
from objectwise.runner.tasks.base import Task
from objectwise.runner.tasks.segmentation.task import Segmentation
from objectwise.runner.tasks.segmentation.video.task import VideoSegmentation


def test_a_task_of_ours_that_owes_a_method_cannot_be_made():
    with pytest.raises(TypeError, match="predict"):
        type("Unfinished", (Task,), {"__module__": "objectwise.runner.tasks"})()


@pytest.mark.parametrize(
    "name",
    [
        "image_inputs:ImageInputs",
        "video_inputs:VideoInputs",
        "classification:ClassInputs",
        "counting.clip_inputs:ClipInputs",
        "tracking.inputs:TrackingInputs",
    ],
)
def test_the_reading_halves_of_version_1_still_work_alone(name):
    assert pkgutil.resolve_name(f"objectwise.runner.{name}")().input_keys


def test_tasks_written_for_version_1_still_open_their_own_data():
    class Stills(Segmentation):
        def open(self, path, training):
            return "stills"

    class Clips(VideoSegmentation):
        def open_clips(self, path, training, config):
            return config.steps

    assert [datasets.own_source(task(), Config(steps=7), Path(), True) for task in (Stills, Clips)] == ["stills", 7]
