"""`train`, `evaluate`, `export` and `predict`, written once for every app.

This file imports only what defines an app, so that the command line starts without TensorFlow.
"""

from objectwise.runner.app import App, Command, Kind, Preset
from objectwise.runner.config import Config, Stage, setting
from objectwise.runner.model_config import ModelConfig
from objectwise.runner.tasks.density.settings import DensityConfig
from objectwise.runner.tasks.settings import ImageConfig, SegmentationConfig, VideoConfig

__all__ = [
    "App",
    "Command",
    "Config",
    "DensityConfig",
    "ImageConfig",
    "Kind",
    "ModelConfig",
    "Preset",
    "SegmentationConfig",
    "Stage",
    "VideoConfig",
    "setting",
]
