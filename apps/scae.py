"""Stacked capsule autoencoders: `objectwise scae`. `docs/models/scae.md` explains the presets."""

from typing import TYPE_CHECKING, Any

from objectwise.apps.ccae import paper_settings
from objectwise.runner import App, Kind, ModelConfig, Preset, cli, setting
from objectwise.runner.tasks.settings import ImageConfig

if TYPE_CHECKING:
    from objectwise.models import Model


_PARTS = "objectwise.models:PartAutoencoder"
_OBJECTS = "objectwise.models:ObjectAutoencoder"


class ScaeConfig(ModelConfig, ImageConfig, model="objectwise.models:Scae", parts=(_PARTS, _OBJECTS)):
    # A flag spells as text what the constructor takes as a sequence.
    filters: str = setting("16,32,64", "The filters of each of the part encoder's convolutions.")
    strides: str = setting("2,2,1", "The strides of those convolutions.")

    inference_fields = (*ImageConfig.inference_fields, "num_classes")

    def _expects_dark_ground(self) -> bool:
        return not self.sobel

    def make_model(self, **keras_arguments: Any) -> "Model":
        from objectwise.layers.common import parse_sizes
        from objectwise.models import ObjectAutoencoder, PartAutoencoder, Scae

        sizes: dict[str, Any] = {name: parse_sizes(name, getattr(self, name)) for name in ("filters", "strides")}
        parts = PartAutoencoder(**sizes, **self.model_arguments(_PARTS), **keras_arguments)
        objects = ObjectAutoencoder(**self.model_arguments(_OBJECTS), **keras_arguments)
        return Scae(parts, objects, **self.model_arguments(), **keras_arguments)


_ADAPTED = ScaeConfig(
    dataset="shifted_mnist",
    train_examples=50_000,
    window=24,
    num_parts=20,
    pixel_stride=2,
    part_cost=0.3,
    num_objects=24,
    num_classes=10,
    encoder_kind="mlp",
    centred=True,
    depth=2,
    hidden_size=16,
    deformations=False,
    min_scale=0.12,
    prior_within=2.0,
    prior_between=500.0,
    posterior_within=0.7,
    posterior_between=0.2,
    running_usage=False,
    object_delay=2000,
    steps=8000,
    batch_size=64,
    learning_rate=3e-3,
    warmup_steps=50,
    validate_every=2000,
    validation_examples=500,
)
_PAPER = ScaeConfig(
    dataset="mnist",
    num_parts=24,
    template_size=11,
    feature_size=16,
    filters="128,128,128,128",
    strides="2,2,1,1",
    padding="valid",
    mixing="unbounded",
    pixel_scale=1.0,
    num_objects=24,
    num_classes=10,
    code_size=256,
    set_size=16,
    hidden_size=128,
    prior_within=1.0,
    prior_between=128.0**2,
    posterior_within=10.0,
    posterior_between=10.0,
    learning_rate=1e-5,
    **paper_settings(batch_size=128),
)
_SVHN = _PAPER.replaced(
    dataset="svhn",
    sobel=True,
    template_size=14,
    strides="1,1,2,2",
    num_objects=32,
    code_size=128,
    set_size=128,
    heads=2,
    object_weight=2.56,
    prior_within=0.22,
    prior_between=0.1 * 128**2,
    posterior_within=8.62,
    posterior_between=0.26,
    learning_rate=1e-4,
    decay="exponential",
    half_life=17_000,  # 0.96 for every 1,000 steps.
)
_CIFAR = _SVHN.replaced(
    dataset="cifar10",
    num_parts=32,
    num_objects=64,
    object_weight=2.075,
    prior_within=0.17,
    posterior_within=1.39,
    posterior_between=7.32,
    half_life=51_000,
)
_MNIST_PAPER = _PAPER.replaced(
    dataset="shifted_mnist",
    train_split="train_centred",
    max_shift=6,
    num_parts=40,
    num_objects=32,
    prior_within=2.0,
    prior_between=0.35 * 128**2,
    posterior_within=0.7,
    posterior_between=0.2,
    learning_rate=3e-5,
)
_PAPER_SMALL = _MNIST_PAPER.replaced(
    num_parts=20,
    template_size=8,
    filters="24,48,64,64",
    pixel_scale=0.3,
    pixel_stride=4,
    num_objects=64,
    code_size=32,
    set_size=32,
    depth=2,
    hidden_size=32,
    bottleneck_size=0,
    absence_penalty=0.0,
    # Stiff and blurred objects must explain several parts. Otherwise each fits one part exactly, in any class.
    deformation_weight=1000.0,
    min_scale=0.08,
    object_noise=1.0,  # At the paper's 4, presence takes thousands of steps to follow the posterior.
    prior_between=2000.0,
    posterior_within=1.5,
    posterior_between=15.0,
    object_weight=4.0,  # The objects reach the parts' encoder only through their features.
    object_delay=1500,
    steps=8000,
    batch_size=64,
    optimizer="muon",
    momentum=0.0,
    learning_rate=8e-3,
    warmup_steps=100,
    decay="cosine",
    validation_examples=2000,
)
_GENERAL = _PAPER_SMALL.replaced(
    dataset="", train_split="train", max_pixels=28 * 28, max_shift=2, padding="same", object_weight=1.0, steps=6000
)

_PRESETS = {
    "mnist_paper_small": Preset(Kind.PUBLISHED, _PAPER_SMALL),
    "general": Preset(Kind.PUBLISHED, _GENERAL),
    "mnist_28_paper": Preset(Kind.PUBLISHED, _PAPER),
    "mnist_paper": Preset(Kind.PUBLISHED, _MNIST_PAPER),
    "svhn_paper": Preset(Kind.PUBLISHED, _SVHN),
    "cifar10_paper": Preset(Kind.PUBLISHED, _CIFAR),
    "mnist": Preset(Kind.ADAPTED, _ADAPTED, retired=True),
}

APP = App.from_presets(
    _PRESETS,
    name="scae",
    summary="Stacked capsule autoencoders find parts and wholes, and sort images into classes without labels.",
    task_name="objectwise.runner.tasks.capsules.clustering:Clustering",
)

if __name__ == "__main__":
    cli.main(APP)
