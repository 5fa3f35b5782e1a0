"""Affinity: `objectwise affinity`. `docs/models/affinity.md` explains the presets."""

import argparse
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import prompts, videos
from objectwise.data.errors import UserError
from objectwise.runner import App, Command, Kind, ModelConfig, Preset, cli, commands
from objectwise.runner.config import Config, Stage
from objectwise.runner.tasks.segmentation.photos.settings import VotingConfig

if TYPE_CHECKING:
    from objectwise.data.example import Example
    from objectwise.models import Model

_OF_VOTES = ("vote_width", "certainty", "closer_looks")
_SHIPPED = "affinity_photos"
_GROUPING_RATE = 3e-3
_MOST_REPEATED = 200  # Labelled examples that wait in memory to be repeated.


class AffinityConfig(ModelConfig, VotingConfig, model="objectwise.models:VotingAffinity"):
    vote_width: int = 0  # type: ignore[misc]  # A run that lacks the setting has no votes.

    inference_fields = (
        *VotingConfig.inference_fields,
        *("patches", "coarseness", "backdrop", "likeness", "certainty", "closer_looks"),
    )

    @property
    def task_name(self) -> str:  # type: ignore[override]
        return "objectwise.runner.tasks.segmentation.photos.lessons.task:TaughtPhotos" if self.vote_width else ""

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import Affinity

        if self.vote_width:
            return super().make_model(**keras_arguments)
        arguments = {name: value for name, value in self.model_arguments().items() if name not in _OF_VOTES}
        return Affinity(**arguments, **keras_arguments)

    def starts_from(self) -> str:
        """The shipped weights fit only their own backbone."""
        return "" if self.start == _SHIPPED and self.backbone != type(self)().backbone else self.start

    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.steps, self.dataset, self.train_split, arrange=None if self.scenes else _repeat_labelled),)

    def for_group(self, loss_name: str) -> Config:
        if loss_name == "centre_loss":  # Plain descent on a squared distance is a moving average, whatever the scale.
            return self.replaced(optimizer="sgd", learning_rate=0.1, weight_decay=0.0, clip_norm=0.0)
        if loss_name == "grouping_loss":
            return self.replaced(optimizer="adam", learning_rate=_GROUPING_RATE, weight_decay=0.0, clip_norm=0.0)
        return self


def _repeat_labelled(examples: Iterator["Example"]) -> Iterator["Example"]:
    """Repeats a few labelled examples until they are half of all, so that every batch has some."""
    from objectwise.data.example import IGNORED_BYTE

    labelled: list[Example] = []
    lacking = 0
    for example in examples:
        has_labels = (example["patch_label"] != IGNORED_BYTE).any()
        lacking += -1 if has_labels else 1
        if has_labels and len(labelled) < _MOST_REPEATED:
            labelled.append(example)
        yield example
    yield from itertools.islice(itertools.cycle(labelled), max(lacking, 0))


def _predict_flags(parser: argparse.ArgumentParser) -> None:
    videos.add_predict_flags(parser)
    add = parser.add_argument
    add("--mask", type=commands.path_flag, metavar="PNG", help="the first frame's labels: follow only these objects")
    prompts.add_flags(parser)


def _predict(app: App, flags: argparse.Namespace) -> None:
    prompt = prompts.prompt_of(flags)
    if sum(map(bool, (prompt, flags.mask, flags.detections))) > 1:
        raise UserError("Give only one of --mask, --detections, and points, boxes or examples.")
    if prompt and flags.video and not prompt.like:
        raise UserError("Points and boxes are for still pictures. In a video, give --like, --mask or --box.")
    if prompt:
        prompts.predict(app, flags, prompt)
    else:
        commands.COMMANDS["predict"].run(app, flags)


_GROUPS = AffinityConfig(
    vote_width=96,
    steps=300,
    batch_size=8,
    optimizer="muon",
    learning_rate=3e-3,
    weight_decay=0.05,
    clip_norm=1.0,
    warmup_steps=10,
    validation_examples=8,
    validate_every=1000,
)
_PASTED = _GROUPS.replaced(
    patches=324, scenes=1200, own_objects=False, learns_groups=False, steps=1200, warmup_steps=50
)
_GUESSED = _PASTED.replaced(patches=576, scenes=3000, own_objects=True, steps=3500)
_PHOTOS = _GUESSED.replaced(start=_SHIPPED, data_seed=1, scenes=1500, taught_score=0.36, steps=1500, learning_rate=2e-3)
_GENERAL = _PHOTOS.replaced(scenes=300, learns_groups=True, steps=300, learning_rate=1e-3, warmup_steps=10)

_PRESETS = {
    "photos": Preset(Kind.OUR_OWN, _PHOTOS),
    "fast": Preset(Kind.OUR_OWN, _PHOTOS.replaced(patches=180, closer_looks=0)),
    "labelled": Preset(
        Kind.OUR_OWN, _GENERAL.replaced(data_seed=0, certainty=0.28, scenes=1200, steps=1200, learning_rate=2e-3)
    ),
    "general": Preset(Kind.OUR_OWN, _GENERAL),
    "groups": Preset(Kind.OUR_OWN, _GROUPS),
    "pasted": Preset(Kind.OUR_OWN, _PASTED),
    "guessed": Preset(Kind.OUR_OWN, _GUESSED),
}

APP = App.from_presets(
    _PRESETS,
    name="affinity",
    summary="Affinity splits photographs and real video into objects, by grouping a pretrained network's features.",
    task_name="objectwise.runner.tasks.segmentation.photos.video_task:PhotosAndVideo",
    commands={
        "predict": Command(
            "split your photographs or video, and write a report", _predict_flags, videos.with_settings(_predict)
        ),
        "evaluate": videos.COMMANDS["evaluate"],
        "search": prompts.SEARCH,
    },
)

if __name__ == "__main__":
    cli.main(APP)
