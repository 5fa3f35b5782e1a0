"""`train`, `evaluate`, `export` and `predict`, written once for every app.

This file imports only what defines an app, so that the command line starts without TensorFlow.
"""

from objectwise.runner.app import App, Command, Kind
from objectwise.runner.config import Config, Stage
from objectwise.runner.tasks.density.settings import DensityConfig
from objectwise.runner.tasks.settings import ImageConfig, VideoConfig

__all__ = ["App", "Command", "Config", "DensityConfig", "ImageConfig", "Kind", "Stage", "VideoConfig"]
