"""Tally: a network says which way each pixel's object lies, and a search finds the size at which it is surest."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers import FlowGrouping, FlowNetwork
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_positive_integers
from objectwise.models.core.base import Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.instances import _objective, _shading, _sizes
from objectwise.models.instances._objects import objects_of
from objectwise.models.instances._views import view_of
from objectwise.models.instances.base import InstanceModel
from objectwise.models.instances.levels import levels_of


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Tally(InstanceModel):
    """Separates many touching objects of one kind, light or dark, and of any size. It is our own method.

    `fit` takes {"image": uint8 [B,H,W,1 or 3], "label": [B,H,W]}, in which objects are about 10 to 60 pixels across.
    A label is 0 for background, and -1 (255 in uint8) where it is not known.

    Args:
        width: the channels of the network's first level. The others have 2, 3 and 4 times as many.
        diameter: how many pixels across the objects are. 0 finds that for each picture, and allows mixed sizes.
        threshold: from 0 to 1. Lower misses fewer objects, and finds more false ones. It is the score that an object
            needs in a usual picture. A clear picture asks for more, and a murky one for less.
        tile: the side of the parts in which a large picture is done. It changes the memory, and not the result.

    Example:
        >>> Tally(width=4)(keras.ops.zeros((2, 30, 41, 1), "uint8"))["segmentation"].shape
        TensorShape([2, 30, 41])

    Reference: the flows are those of Stringer et al., "Cellpose", 2021.
    """

    def __init__(
        self, width: int = 32, diameter: float = 0.0, threshold: float = 0.63, tile: int = 1024, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(width=width, tile=tile)
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be from 0 to 1, not {threshold}.")
        if diameter < 0:
            raise ValueError(f"diameter must be 0 or more, not {diameter}.")
        if tile < 64:
            raise ValueError(f"tile must be 64 or more, not {tile}.")
        self.network = FlowNetwork([width * x for x in (1, 2, 3, 4)], dtype=self.dtype_policy, name="network")
        self.grouping = FlowGrouping(name="grouping")

    def build(self, image_shape: Shape) -> None:
        self.network.build((None, None, None, 3))
        self.grouping.build((None, None, None, 3))

    def find(self, picture: tf.Tensor) -> Tensors:
        levels, largest = levels_of(picture[None]), _shading.largest_share(picture)
        views = _sizes.look(
            lambda scale: view_of(picture, levels, scale, self.network, self.grouping, self.tile).without_above(
                largest
            ),
            tf.shape(picture)[:2],
            self.diameter,
        )
        return objects_of(picture, levels, views, _sizes.chosen(views, self.threshold))

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        return _objective.NOISE

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        return _objective.losses(self.network, batch, noise)
