"""SCAN: `objectwise scan`. `docs/models/scan.md` explains the presets."""

from objectwise.apps.commands import draw
from objectwise.runner import App, Config, Kind, ModelConfig, Preset, cli
from objectwise.runner.config import setting
from objectwise.runner.tasks.generation.settings import ConceptConfig


class ScanConfig(ModelConfig, ConceptConfig, model="objectwise.models:Scan"):
    fast_rate: float = setting(0.0, "The learning rate of the denoiser and the operators. 0 takes the others'.")

    def for_group(self, loss_name: str) -> Config:
        is_fast = self.fast_rate and loss_name in ("denoiser_loss", "operator_loss")
        return self.replaced(learning_rate=self.fast_rate) if is_fast else self


_LAPTOP = ScanConfig(
    latent_size=8,
    beta=15.0,
    grounding_weight=50.0,
    filters="12,16,32",
    hidden_size=128,
    denoiser_size=0,
    max_pixels=32 * 32,
    steps=18_000,
    batch_size=32,
    optimizer="muon",
    learning_rate=4e-3,
    warmup_steps=100,
    validate_every=9000,
)
_LAB_PAPER = ScanConfig(
    image_height=80,
    image_width=80,
    channels=3,
    stage_ends="200000,700000,750000",
    steps=800_000,
    batch_size=100,
    learning_rate=1e-4,
    fast_rate=1e-3,
    adam_epsilon=1e-8,
    decay="none",
    validate_every=10_000,
)

_PRESETS = {
    "sprites_paper_small": Preset(Kind.PUBLISHED, _LAPTOP.replaced(dataset="named_sprites", test_examples=5000)),
    "general": Preset(Kind.PUBLISHED, _LAPTOP),
    "lab_paper": Preset(Kind.PUBLISHED, _LAB_PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="scan",
    summary="SCAN learns concepts from a few named pictures, and draws or describes them, also in new combinations.",
    task_name="objectwise.runner.tasks.generation.concepts:Concepts",
    commands={"imagine": draw.IMAGINE},
)

if __name__ == "__main__":
    cli.main(APP)
