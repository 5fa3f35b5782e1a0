"""The segmentation scores as Keras metrics: means over images."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.metrics import segmentation


class _ImageMean(keras.metrics.Mean):
    """Takes labels [B,...] and either slot indices [B,...], masks [B,K,...] or a model's dictionary of outputs.

    Images with too few scored pixels to judge are left out of the mean.
    """

    fewest_pixels = 2

    def __init__(self, name: str, foreground: bool, dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)
        self.foreground = foreground
        self._direction = "up"  # Tells EarlyStopping and ModelCheckpoint that higher is better.

    def score(self, labels: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def update_state(self, y_true: tf.Tensor, y_pred: Any, sample_weight: tf.Tensor | None = None) -> None:
        labels = tf.convert_to_tensor(y_true)
        predicted = tf.convert_to_tensor(y_pred["segmentation"] if isinstance(y_pred, Mapping) else y_pred)
        if predicted.shape.rank == labels.shape.rank + 1:
            predicted = tf.argmax(predicted, axis=1)
        counted = tf.math.count_nonzero(segmentation.scored_pixels(labels, self.foreground), axis=1)
        weights = tf.cast(counted >= self.fewest_pixels, self.dtype)
        if sample_weight is not None:
            weights *= tf.reshape(tf.cast(sample_weight, self.dtype), [-1])
        super().update_state(tf.cast(self.score(labels, predicted), self.dtype), weights)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"foreground": self.foreground}


@keras.saving.register_keras_serializable("objectwise")
class ARI(_ImageMean):
    """The mean of `adjusted_rand_index`.

    >>> float(ARI()([[0, 0, 1, 1]], [[5, 5, 2, 2]]))
    1.0
    """

    def __init__(self, name: str = "ari", foreground: bool = False, dtype: str | None = None) -> None:
        super().__init__(name, foreground, dtype)

    def score(self, labels: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        return segmentation.adjusted_rand_index(labels, predicted, self.foreground)


@keras.saving.register_keras_serializable("objectwise")
class ForegroundARI(ARI):
    """`ARI` over the pixels of true objects."""

    def __init__(self, name: str = "fg_ari", foreground: bool = True, dtype: str | None = None) -> None:
        super().__init__(name, foreground, dtype)


@keras.saving.register_keras_serializable("objectwise")
class AMI(_ImageMean):
    """The mean of `adjusted_mutual_information`. It calls SciPy, so compile with `jit_compile=False`."""

    def __init__(
        self, name: str = "ami", foreground: bool = True, normalization: str = "max", dtype: str | None = None
    ) -> None:
        super().__init__(name, foreground, dtype)
        segmentation.check_normalization(normalization)
        self.normalization = normalization

    def score(self, labels: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        return segmentation.adjusted_mutual_information(labels, predicted, self.foreground, self.normalization)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"normalization": self.normalization}


@keras.saving.register_keras_serializable("objectwise")
class MatchedIoU(_ImageMean):
    """The mean of `matched_iou`. It calls SciPy, so compile with `jit_compile=False`."""

    fewest_pixels = 1

    def __init__(self, name: str = "miou", foreground: bool = True, dtype: str | None = None) -> None:
        super().__init__(name, foreground, dtype)

    def score(self, labels: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        return segmentation.matched_iou(labels, predicted, self.foreground)


@keras.saving.register_keras_serializable("objectwise")
class MeanBestOverlap(_ImageMean):
    """The mean of `mean_best_overlap`."""

    fewest_pixels = 1

    def __init__(self, name: str = "mbo", foreground: bool = True, dtype: str | None = None) -> None:
        super().__init__(name, foreground, dtype)

    def score(self, labels: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        return segmentation.mean_best_overlap(labels, predicted, self.foreground)
