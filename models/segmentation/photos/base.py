"""What models of photographs share: a frozen backbone, images of any size, and serving."""

import abc
from typing import Any

import tensorflow as tf

from objectwise.data.example import MAX_SLOTS
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_axes, check_positive_integers
from objectwise.models.core import serving
from objectwise.models.core.backbone import DEFAULT_BACKBONE, shared_dinov2
from objectwise.models.core.base import Endpoint, Tensors, graph_function
from objectwise.models.core.pretrained import Backbone, NotesBackbone
from objectwise.models.segmentation.photos import rasters

_MAX_PATCHES = 4096  # Attention and grouping hold a number for each pair of patches.
_ANY_IMAGES = (None, None, None, 3)


@stores_arguments
class PhotoModel(NotesBackbone, abc.ABC):
    """Splits images [B,H,W,1 or 3] of any size, uint8 or floats in [0, 1], by the features of a frozen DINOv2.

    The backbone is fetched at its first use. Exports hold it. Runs and `.keras` files do not, and refuse another.
    A subclass gives `patch_inputs` and `split`, and the objective that `Model` asks for.

    Args:
        num_slots: K, the most groups in an image.
        backbone: a DINOv2's name on the Hugging Face Hub, or a folder with its files. A trained model takes only the
            weights that it was fitted to.
        patches: how many patches the backbone sees of an image, up to 4,096. Time grows a little faster than this.
        feature_size: the backbone's width, or 0 to ask the backbone. Training fills it in.

    Returns:
        `segmentation` int32 [B,H,W], `masks` [B,K,H,W], `slots` [B,K,D], `scores` [B,K] in [0, 1], `boxes` [B,K,4],
        and `reconstruction` [B,H,W,3], which paints each group in its mean colour. An unused slot is all zeros.
    """

    background_slot: int | None = None  # The slot that gathers all that is no object, if there is one.
    is_capped = True  # Whether a still has at most `num_slots` groups.
    feature_size: int

    def __init__(
        self, num_slots: int, backbone: str = DEFAULT_BACKBONE, patches: int = 576, feature_size: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(num_slots=num_slots, patches=patches)
        if not 2 <= num_slots <= MAX_SLOTS:
            raise ValueError(f"num_slots must be from 2 to {MAX_SLOTS}, not {num_slots}.")
        if patches > _MAX_PATCHES:
            raise ValueError(f"patches must be at most {_MAX_PATCHES}, not {patches}.")
        self.backbone = str(backbone)  # A path could not be stored.
        self.pretrained = Backbone(self.backbone, shared_dinov2)

    def build(self, image_shape: Shape) -> None:
        check_axes(self, image_shape, "batch", "height", "width", "channels")
        self.feature_size = self.feature_size or self.pretrained.layer.width

    @abc.abstractmethod
    def patch_inputs(self, batch: Tensors) -> Tensors:
        """Returns what `objective` needs of a batch with `image`, in fixed shapes. It reads none of our weights."""

    @abc.abstractmethod
    def split(self, image: tf.Tensor) -> Tensors:
        """Returns `masks` [B,K,h,w] at the size that the model works at, or a `segmentation`; `slots`; `scores`."""

    def describe(self, pixels: tf.Tensor, grid: tf.Tensor) -> Tensors:
        """Returns the backbone's outputs for float RGB, resized to a grid of rows and columns of patches."""
        layer = self.pretrained.layer
        return layer(rasters.resized(pixels, grid * layer.patch_size))

    def segment(self, image: tf.Tensor) -> Tensors:
        """Returns `segmentation`, `slots`, `scores` and `boxes`: what needs little memory at any size."""
        return self._at_size(self.split(image), image)

    def call(self, image: tf.Tensor) -> Tensors:
        return self._with_pictures(self.split(image), image)

    def _at_size(self, coarse: Tensors, image: tf.Tensor) -> Tensors:
        segmentation = coarse.get("segmentation")
        if segmentation is None:
            segmentation = rasters.strongest(coarse["masks"], tf.shape(image)[1:3])
        return self._of_slots(coarse, tf.ensure_shape(segmentation, image.shape[:3]))

    def _of_slots(self, coarse: Tensors, segmentation: tf.Tensor) -> Tensors:
        boxes = _boxes(segmentation, coarse["scores"].shape[1] or tf.shape(coarse["scores"])[1])
        present = tf.cast(boxes[..., 2] > 0, tf.float32)
        found = {"slots": coarse["slots"] * present[..., None], "scores": coarse["scores"] * present}
        return found | {"segmentation": segmentation, "boxes": boxes}

    def _with_pictures(self, coarse: Tensors, image: tf.Tensor) -> Tensors:
        if "masks" in coarse:
            masks = tf.image.resize(tf.transpose(coarse["masks"], (0, 2, 3, 1)), tf.shape(image)[1:3])
            masks = tf.transpose(masks, (0, 3, 1, 2))
        else:
            masks = tf.one_hot(coarse["segmentation"], tf.shape(coarse["scores"])[1], axis=1)
        pixels = rasters.rgb(image)
        colours = tf.math.divide_no_nan(
            tf.einsum("bkhw,bhwc->bkc", masks, pixels), tf.reduce_sum(masks, (2, 3))[..., None]
        )
        return self._at_size(coarse, image) | {
            "masks": tf.ensure_shape(masks, (image.shape[0], coarse["scores"].shape[1], *image.shape[1:3])),
            "reconstruction": tf.einsum("bkhw,bkc->bhwc", masks, colours),
        }

    def endpoints(self) -> dict[str, Endpoint]:
        split = graph_function(self.split, input_signature=[tf.TensorSpec(_ANY_IMAGES, tf.uint8)])  # One graph for all.

        def from_bytes(image_bytes: tf.Tensor) -> Tensors:
            image = serving.files_of_one_size(image_bytes, "image_bytes")
            return self._with_pictures(split(image), image)

        blank, free = tf.zeros((1, 28, 42, 3), tf.uint8), {"image": _ANY_IMAGES}
        lean = Endpoint(lambda image: self._at_size(split(image), image), {"image": blank}, free)
        return {
            "serving_default": Endpoint(lambda image: self._with_pictures(split(image), image), {"image": blank}, free),
            "from_bytes": Endpoint(from_bytes, {"image_bytes": tf.io.encode_png(blank)}),
            "segment": lean,
        } | serving.lean_endpoints(serving.any_size_files(lean, "image", self.background_slot))

    def compute_metrics(self, x: Any, y: Any, y_pred: Tensors, sample_weight: Any = None) -> Tensors:
        """Compares plain labels with `segmentation`, so that `compile` takes a plain list of metrics."""
        return super().compute_metrics(x, y, y_pred if isinstance(y, dict) else y_pred["segmentation"], sample_weight)

    def call_inputs(self, inputs: Any) -> Any:
        return inputs["image"] if isinstance(inputs, dict) else inputs


def _boxes(segmentation: tf.Tensor, num_slots: int | tf.Tensor) -> tf.Tensor:
    """Returns each slot's x, y, width and height, [B,K,4]."""
    batch, height, width = tf.unstack(tf.shape(segmentation))
    slots = segmentation + num_slots * tf.range(batch)[:, None, None]
    places = [tf.broadcast_to(x, tf.shape(slots)) for x in (tf.range(width), tf.range(height)[:, None])]
    first, last = (
        tf.stack([extreme(x, slots, batch * num_slots) for x in places], axis=-1)
        for extreme in (tf.math.unsorted_segment_min, tf.math.unsorted_segment_max)
    )
    boxes = tf.where(last[:, :1] >= 0, tf.concat([first, last - first + 1], axis=-1), 0)
    return tf.reshape(tf.cast(boxes, tf.float32), (batch, num_slots, 4))
