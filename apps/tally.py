"""Tally: `objectwise tally`. `docs/models/tally.md` explains the presets."""

from objectwise.apps.commands import videos
from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.instances.settings import InstanceConfig


class TallyConfig(ModelConfig, InstanceConfig, model="objectwise.models:Tally"):
    inference_fields = (*InstanceConfig.inference_fields, "diameter", "threshold", "tile")


_GENERAL = TallyConfig(
    dataset="crowds",
    train_examples=16_000,
    validation_examples=64,
    steps=16_000,
    batch_size=8,
    optimizer="muon",
    learning_rate=1.5e-3,
    warmup_steps=50,
    weight_decay=0.02,
    clip_norm=1.0,
    validate_every=2000,
)
_OWN = _GENERAL.replaced(
    dataset="",
    train_examples=0,
    start="tally_general",
    crops=3500,
    generated_share=0.35,
    validation_examples=16,
    steps=2500,
    learning_rate=1e-3,
    warmup_steps=20,
)

APP = App.from_presets(
    {"general": Preset(Kind.OUR_OWN, _GENERAL), "own": Preset(Kind.OUR_OWN, _OWN)},
    name="tally",
    summary="Tally separates, counts and measures hundreds of objects of one kind, such as nuclei or particles.",
    task_name="objectwise.runner.tasks.instances.task:Instances",
    data_preset="own",
    commands=videos.COMMANDS,
)

if __name__ == "__main__":
    cli.main(APP)
