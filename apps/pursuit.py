"""Pursuit: `objectwise pursuit`. `docs/models/pursuit.md` explains the presets."""

from objectwise.apps.commands import track
from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.tracking.settings import TrackingConfig


class PursuitConfig(ModelConfig, TrackingConfig, model="objectwise.models:Pursuit"):
    pass


class RecognizingConfig(ModelConfig, TrackingConfig, model="objectwise.models:RecognizingPursuit"):
    pass


_GENERAL = PursuitConfig(
    dataset="wanderers",
    train_examples=60,
    validation_examples=2,
    test_examples=20,
    clips=60,
    lost_frames=8,
    steps=15,
    batch_size=4,
    learning_rate=0.01,
)

_PRESETS = {
    "general": Preset(Kind.OUR_OWN, _GENERAL),
    "recognizing": Preset(Kind.OUR_OWN, RecognizingConfig(**vars(_GENERAL)).replaced(lost_frames=4)),
}

APP = App.from_presets(
    _PRESETS,
    name="pursuit",
    summary="Pursuit, our own tracker, follows any objects through whole videos, and knows when it has lost one.",
    task_name="objectwise.runner.tasks.tracking.task:Tracking",
    commands={"predict": track.PREDICT},
)

if __name__ == "__main__":
    cli.main(APP)
