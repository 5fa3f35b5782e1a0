"""The diversity sampling function: `objectwise dsf`. `docs/models/dsf.md` explains the presets."""

from objectwise.runner import App, Kind, ModelConfig, Preset, cli
from objectwise.runner.tasks.forecasting.settings import TrajectoryConfig


class DsfConfig(ModelConfig, TrajectoryConfig, model="objectwise.models:DiverseForecaster"):
    pass


_EPOCH = 35  # Steps of 32 over the paper's 1,100 examples.
_PAPER = DsfConfig(
    dataset="crossroads",
    grouping=0.1,
    map_filters=32,
    vae_steps=500 * _EPOCH,
    steps=520 * _EPOCH,
    learning_rate=1e-4,
    decay="none",
    validation_examples=100,
)
_PAPER_SMALL = _PAPER.replaced(
    map_filters=4, vae_steps=0, steps=5000, learning_rate=2e-3, warmup_steps=100, decay="cosine", validate_every=5000
)
_GENERAL = DsfConfig(
    past_steps=8,
    future_steps=12,
    centred=True,
    unit=0.0,
    mirrored=True,
    hidden_layers=2,
    likely_share=0.75,
    steps=6000,
    batch_size=64,
    learning_rate=2e-3,
    warmup_steps=100,
    validate_every=3000,
)

_PRESETS = {
    "crossroads_paper_small": Preset(Kind.PUBLISHED, _PAPER_SMALL),
    "general": Preset(Kind.ADAPTED, _GENERAL),
    "crossroads_paper": Preset(Kind.PUBLISHED, _PAPER),
}

APP = App.from_presets(
    _PRESETS,
    name="dsf",
    summary="A diversity sampling function forecasts several different futures of each track.",
    task_name="objectwise.runner.tasks.forecasting.trajectories:Trajectories",
)

if __name__ == "__main__":
    cli.main(APP)
