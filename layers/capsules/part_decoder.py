"""The decoder of part capsules: learned templates, each moved by its part's pose."""

from typing import Any

import keras
from keras import ops

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, Tensor, check_axes, check_fixed, check_positive_integers
from objectwise.layers.masks import refuses_masks
from objectwise.layers.spatial_transformer import write_points

_GAIN = 10.0  # Logits must move by several units, where the weights of a network move by tenths.
_BACKGROUND_LOGIT = 2.0
_CONTRAST = 6.0  # Bounds a template's logits, or they could make up for a part's absence.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
@refuses_masks
class TemplateDecoder(keras.Layer):
    """Gives a mixture for each pixel that is asked for: of a plain background, and of one template for each part.

    Args:
        template_size: the side of each template.
        channels: of each template.
        alpha: whether each template has a map of its own for where it counts. If not, it counts where it is bright.

    Call shapes: `poses` [B,M,2,3], `presence` [B,M] and `points` [B,P,2], which are (x, y) within ±1, in; optional
    `features` [B,M,F] tint the templates. Out, in float32: `means` [B,1+M,P,C] and `logits` [B,1+M,P], with the
    background first.

    Example:
        >>> poses, points = keras.ops.ones((2, 3, 2, 3)), keras.ops.zeros((2, 10, 2))
        >>> tuple(TemplateDecoder()(poses, keras.ops.ones((2, 3)), points)["means"].shape)
        (2, 4, 10, 1)

    Reference: Kosiorek, Sabour, Teh and Hinton, "Stacked Capsule Autoencoders", 2019.
    """

    def __init__(self, template_size: int = 11, channels: int = 1, alpha: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        check_positive_integers(template_size=template_size, channels=channels)

    def build(self, poses_shape: Shape, features_shape: Shape | None = None) -> None:
        check_axes(self, poses_shape, "batch", "parts", "2", "3")
        check_fixed(self, poses_shape[:2], "parts")
        self.input_spec = keras.InputSpec(shape=(None, poses_shape[1], 2, 3))
        shape = (poses_shape[1], self.channels + self.alpha, self.template_size, self.template_size)
        spread = keras.initializers.RandomNormal(stddev=0.02)
        self.planes = self.add_weight(shape=shape, initializer=spread, name="planes", autocast=False)
        self.background = self.add_weight(shape=(self.channels,), initializer="zeros", name="ground", autocast=False)
        if features_shape:
            check_fixed(self, features_shape, "features")
            self.tint = Mlp([32, self.channels], dtype=self.dtype_policy, name="tint")
            self.tint.build(features_shape)

    def _planes(self) -> Tensor:
        """The templates start as round blots, which gives the poses a gradient from the first step."""
        steps = ops.linspace(-1.0, 1.0, self.template_size) ** 2
        return ops.sigmoid(_GAIN * self.planes + 2 - 4 * (steps + steps[:, None]))

    def templates(self) -> Tensor:
        """Returns [M,side,side,C], from 0 to 1."""
        return ops.moveaxis(self._planes()[:, : self.channels], 1, -1)

    def _tints(self, features: Tensor) -> Tensor:
        return ops.sigmoid(ops.cast(self.tint(features), "float32") + 3)

    def _ground(self) -> tuple[Tensor, Tensor]:
        """Returns the background's colour and its logit."""
        return ops.sigmoid(_GAIN * self.background - 2), _BACKGROUND_LOGIT

    def _logits(self, drawn: Tensor) -> Tensor:
        """Takes each part's alpha or, without one, its brightness."""
        return _CONTRAST * (2 * drawn - 1)

    def call(self, poses: Tensor, presence: Tensor, points: Tensor, features: Tensor = None) -> dict[str, Tensor]:
        poses, presence, points = (ops.cast(x, "float32") for x in (poses, presence, points))
        drawn = write_points(self._planes() + 0 * presence[..., None, None, None], poses, points)
        means = ops.moveaxis(drawn[:, :, : self.channels], 2, -1)
        logits = self._logits(drawn[:, :, -1] if self.alpha else ops.max(means, axis=-1))
        logits += ops.where(presence > 0, ops.log(ops.maximum(presence, 1e-20)), -1e9)[..., None]
        if features is not None:
            means *= self._tints(features)[:, :, None]
        colour, ground_logit = self._ground()
        return {
            "means": ops.concatenate([colour + 0 * means[:, :1], means], axis=1),
            "logits": ops.concatenate([ground_logit + ops.zeros_like(logits[:, :1]), logits], axis=1),
        }

    def compute_output_spec(self, poses: Tensor, presence: Tensor, points: Tensor, features: Tensor = None) -> Any:
        shape = (poses.shape[0], 1 + poses.shape[1], points.shape[1])
        return {"means": keras.KerasTensor((*shape, self.channels)), "logits": keras.KerasTensor(shape)}


@keras.saving.register_keras_serializable("objectwise")
class UnboundedTemplateDecoder(TemplateDecoder):
    """The authors' `TemplateDecoder`, with the same arguments and shapes. Its templates start as noise.

    A part's logits have no bound, and are 0 outside its template. So a present part dilutes every pixel, and spare
    parts learn to be absent. The background's logit is learned, and so is the contrast of templates without `alpha`.

    Example:
        >>> poses, points = keras.ops.ones((2, 3, 2, 3)), keras.ops.zeros((2, 10, 2))
        >>> tuple(UnboundedTemplateDecoder()(poses, keras.ops.ones((2, 3)), points)["logits"].shape)
        (2, 4, 10)

    Reference: see `TemplateDecoder`.
    """

    def build(self, poses_shape: Shape, features_shape: Shape | None = None) -> None:
        super().build(poses_shape, features_shape)
        name = "ground_logit" if self.alpha else "temperature"
        self.mixing = self.add_weight(shape=(), initializer="zeros", name=name, autocast=False)
        parts, side = poses_shape[1], self.template_size
        rows = keras.initializers.Orthogonal()((parts, self.channels * side * side), "float32")
        colours = ops.reshape((rows - ops.min(rows)) / (ops.max(rows) - ops.min(rows) + 1e-8), (parts, -1, side, side))
        self.planes.assign(ops.pad(colours, ((0, 0), (0, int(self.alpha)), (0, 0), (0, 0))))

    def _planes(self) -> Tensor:
        planes = ops.convert_to_tensor(self.planes)
        return ops.where(ops.arange(planes.shape[1])[:, None, None] < self.channels, ops.sigmoid(planes), planes)

    def _tints(self, features: Tensor) -> Tensor:
        return ops.sigmoid(ops.cast(self.tint(features), "float32"))

    def _ground(self) -> tuple[Tensor, Tensor]:
        colour = ops.sigmoid(self.background)
        return colour, ops.softplus(self.mixing) if self.alpha else self._logits(ops.max(colour))

    def _logits(self, drawn: Tensor) -> Tensor:
        return drawn if self.alpha else drawn / (ops.softplus(self.mixing + 0.5) + 1e-4)
