"""Neural Expectation Maximization: `objectwise nem`. `docs/models/nem.md` explains the presets."""

from typing import TYPE_CHECKING, Any

from objectwise.apps.commands import analysis, roll_out, stills
from objectwise.runner import App, Kind, ModelConfig, Preset, SegmentationConfig, Stage, VideoConfig, cli, setting

if TYPE_CHECKING:
    from objectwise.models import Model


class NemConfig(ModelConfig, SegmentationConfig, model="objectwise.models:NeuralEm"):
    inference_fields = (
        *SegmentationConfig.inference_fields,
        *("num_slots", "min_slots", "restarts", "slot_cost", "iterations"),
    )

    def _expects_dark_ground(self) -> bool:
        return True


class SequenceConfig(NemConfig, VideoConfig, model="objectwise.models:NeuralEm"):
    easier_splits: str = setting("", "A curriculum: the splits to train on first, with commas between them.")
    stage_steps: int = setting(0, "The steps on each of those splits.")

    inference_fields = (*NemConfig.inference_fields, "test_frames")
    task_name = "objectwise.runner.tasks.segmentation.video.task:VideoSegmentation"

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.models import NeuralEmSequence

        return NeuralEmSequence(**self.model_arguments(), **keras_arguments)

    def stages(self) -> tuple[Stage, ...]:
        splits = filter(None, self.easier_splits.split(","))
        easier = (Stage(number * self.stage_steps, self.dataset, split) for number, split in enumerate(splits, 1))
        return (*easier, *super().stages())


def _laptop(kind: type[NemConfig], **settings: Any) -> NemConfig:
    networks = kind(channels=1, network="windowed", state_size=64, hidden_size=128, iterations=10, train_iterations=5)
    schedule = {"steps": 1500, "batch_size": 16, "learning_rate": 4e-3, "warmup_steps": 100, "validate_every": 2000}
    return networks.replaced(**dict[str, Any](schedule, clip_norm=100.0, restarts=8) | settings)


def _laptop_video(**settings: Any) -> NemConfig:
    schedule = {"steps": 4000, "batch_size": 8, "validation_examples": 32, "train_frames": 8, "test_frames": 21}
    return _laptop(
        SequenceConfig, **dict[str, Any](schedule, iterations=5, train_iterations=3, noise_rate=0.0) | settings
    )


_GREY: dict[str, Any] = {"pixel_distribution": "gaussian", "prior_weight": 0.2}
# At most 500 epochs, until 10 in a row bring no lower validation loss.
_EPOCH = 50_000 // 64
_PAPER: dict[str, Any] = {
    "channels": 1,
    "train_examples": 50_000,
    "steps": 500 * _EPOCH,
    "batch_size": 64,
    "adam_epsilon": 1e-8,
    "decay": "none",
    "validate_every": _EPOCH,
    "patience": 10,
}
_PAPER_STILLS = NemConfig(dataset="shapes", num_slots=5, scored_steps=1, detach_masks=False, **_PAPER)


def _paper_video(dataset: str, frames: int, **settings: Any) -> SequenceConfig:
    shared = dict[str, Any](network="convolutional", noise_rate=0.2, iterations=1, scored_steps=frames - 1)
    shared["test_frames"] = frames
    return SequenceConfig(dataset=dataset, train_frames=frames, **_PAPER | shared | settings)


_PAPER_DIGITS = _paper_video(
    "flying_mnist", 21, num_slots=3, filters="32,64,128", learning_rate=5e-4, standardize=True, **_GREY
)

_PLAIN = _laptop(
    NemConfig,
    dataset="shapes",
    train_examples=20_000,
    test_examples=2000,
    cell="gradient",
    network="dense",
    state_size=128,
    iterations=15,
    train_iterations=8,
    learning_rate=1e-2,
    scored_steps=1,
    detach_masks=False,
)
_FLYING_MNIST = _laptop_video(
    dataset="flying_mnist",
    train_examples=2000,
    test_examples=200,
    steps=600,
    train_frames=10,
    network="template",
    num_slots=3,
    restarts=1,
    state_size=16,
    window=8,
    iterations=1,
    train_iterations=1,
    learning_rate=1e-2,
    warmup_steps=20,
    **_GREY,
)
_BALLS = _laptop_video(
    dataset="balls",
    train_examples=6000,
    test_examples=100,
    test_frames=31,
    cell="relational",
    num_slots=5,
    restarts=2,
    window=18,
    hidden_size=48,
    iterations=3,
    train_iterations=1,
)
_SHAPES_PAPER_SMALL = _PAPER_STILLS.replaced(
    num_slots=4,
    iterations=40,
    train_iterations=8,
    scored_steps=2,  # With one, the network draws well only at that very step.
    steps=1500,
    batch_size=32,
    optimizer="muon",
    learning_rate=1e-2,
    warmup_steps=50,
    decay="cosine",
    validate_every=500,
    patience=0,
    test_examples=2000,
)
_FLYING_SHAPES_PAPER_SMALL = _paper_video(
    "flying_shapes",
    16,
    test_frames=21,
    num_slots=5,
    network="mlp",  # On a CPU it learns far more in a minute than convolutions do.
    depth=3,
    hidden_size=192,
    state_size=192,
    noise_rate=0.1,  # With the paper's 0.2, so short a run groups far worse.
    train_examples=20_000,
    test_examples=200,
    steps=9000,
    batch_size=16,
    optimizer="muon",
    learning_rate=1.5e-2,
    weight_decay=0.05,
    warmup_steps=50,
    decay="cosine",
    validate_every=1500,
    validation_examples=128,
    patience=0,
)
_BALLS_PAPER_SMALL = _FLYING_SHAPES_PAPER_SMALL.replaced(
    dataset="balls",
    cell="relational",
    test_frames=31,
    num_slots=6,
    coarseness=4,
    hidden_size=128,
    state_size=96,  # With wider layers, a cluster learns to hold two balls.
    noise_rate=0.02,
    train_examples=8000,
    test_examples=100,
    validation_examples=32,
    steps=2000,
    batch_size=10,
    validate_every=1000,
)

_PRESETS = {
    "shapes": Preset(Kind.ADAPTED, _laptop(NemConfig, dataset="shapes", train_examples=20_000, test_examples=2000)),
    "shapes_plain": Preset(Kind.ADAPTED, _PLAIN),
    "flying_shapes": Preset(
        Kind.ADAPTED, _laptop_video(dataset="flying_shapes", train_examples=4000, test_examples=200, train_frames=10)
    ),
    "flying_mnist": Preset(Kind.OUR_OWN, _FLYING_MNIST, retired=True),
    "balls": Preset(Kind.ADAPTED, _BALLS),
    "general": Preset(Kind.ADAPTED, _laptop(NemConfig, num_slots=5, max_pixels=48 * 48)),
    "video_general": Preset(Kind.ADAPTED, _laptop_video(num_slots=5, max_pixels=64 * 64, window=20)),
    "shapes_paper_small": Preset(Kind.PUBLISHED, _SHAPES_PAPER_SMALL),
    "flying_shapes_paper_small": Preset(Kind.PUBLISHED, _FLYING_SHAPES_PAPER_SMALL),
    "balls_paper_small": Preset(Kind.PUBLISHED, _BALLS_PAPER_SMALL),
    "shapes_plain_paper_small": Preset(Kind.PUBLISHED, _PLAIN.replaced(restarts=1)),
    "shapes_paper": Preset(Kind.PUBLISHED, _PAPER_STILLS),
    "shapes_plain_paper": Preset(Kind.PUBLISHED, _PAPER_STILLS.replaced(cell="gradient")),
    "flying_shapes_paper": Preset(Kind.PUBLISHED, _paper_video("flying_shapes", 21, state_size=100)),
    "flying_mnist_paper": Preset(Kind.PUBLISHED, _PAPER_DIGITS),
    "flying_mnist_staged_paper": Preset(
        Kind.PUBLISHED,
        _PAPER_DIGITS.replaced(easier_splits="train_20_digits,train_500_digits", stage_steps=50 * _EPOCH),
    ),
    "balls_paper": Preset(
        Kind.PUBLISHED, _paper_video("balls", 31, cell="relational", num_slots=6, filters="16,32,64")
    ),
}

APP = App.from_presets(
    _PRESETS,
    name="nem",
    summary="Neural EM groups the pixels of images and video with a learned M-step, and predicts the next frame.",
    task_name="objectwise.runner.tasks.segmentation.task:Segmentation",
    commands=analysis.FOR_SLOTS | {"roll_out": roll_out.COMMAND, "stills": stills.COMMAND},
)

if __name__ == "__main__":
    cli.main(APP)
