"""Pursuit: `objectwise pursuit`. `docs/models/pursuit.md` explains the preset."""

import dataclasses
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import track
from objectwise.runner import App, Kind, cli
from objectwise.runner.tasks.tracking.settings import TrackingConfig

if TYPE_CHECKING:
    from objectwise.models import Model


@dataclasses.dataclass(frozen=True)
class PursuitConfig(TrackingConfig):
    """Adds the argument of `models.Pursuit`."""

    pretrained: str = "timm/resnet18.a1_in1k"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Pursuit

        return Pursuit(self.pretrained, **keras_arguments)


PRESETS = {
    "general": PursuitConfig(
        dataset="wanderers",
        train_examples=60,
        validation_examples=2,
        test_examples=20,
        clips=60,
        steps=15,
        batch_size=4,
        learning_rate=0.01,
    ),
}

APP = App(
    name="pursuit",
    summary="Pursuit, our own tracker, follows any objects through whole videos, and knows when it has lost one.",
    task_name="objectwise.runner.tasks.tracking.task:Tracking",
    presets=PRESETS,
    kinds={Kind.OUR_OWN: ("general",)},
    commands={"predict": track.PREDICT},
)

if __name__ == "__main__":
    cli.main(APP)
