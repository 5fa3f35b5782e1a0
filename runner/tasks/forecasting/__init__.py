"""Forecasts of tracks and of video."""
