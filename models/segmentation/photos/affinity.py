"""Affinity, our own method: it groups a pretrained network's features, and needs no labels."""

from typing import Any

import keras
import tensorflow as tf

from objectwise.data.example import BACKGROUND, IGNORED_BYTE
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_positive, check_positive_integers
from objectwise.layers.segmentation.affinity_grouping import AffinityGrouping
from objectwise.models.core import tiles
from objectwise.models.core.base import Endpoint, Tensors
from objectwise.models.core.noise import Noise
from objectwise.models.segmentation.photos import _following, rasters
from objectwise.models.segmentation.photos.base import PhotoModel
from objectwise.models.segmentation.photos.encoded import Encoded
from objectwise.models.segmentation.photos.prompts import signatures

_KEY_WEIGHT = 1.5  # Keys tell neighbouring objects of one kind apart better than the block's output does.
_THRESHOLD = 0.1  # Of `AffinityGrouping`, at a coarseness of 1.
_OBJECTNESS_GAIN = 8.0
_TILE = 26  # Patches along its side.
_SAMPLED = 192  # Patches of an image that a training step reads.
_ATTENTION_STEPS = 40  # By then the features' mean has settled too.
_PAIR_TEMPERATURE = 0.15
_TAUGHT_SHIFT = 0.4  # How far a patch moves along the objects' direction, where labels overturn the judgement of it.
_OBJECT_SHARE = 0.7  # Of the weight in that judgement. An object that joins the backdrop is lost.
_RESTRAINT = 10.0  # On the squared change of a vector. Without it, a few labels do more harm than good.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Affinity(PhotoModel):
    """Splits photographs into objects and a backdrop, and chooses how many. `start` and `step` follow them in video.

    `layers.AffinityGrouping` does the grouping. Without labels, training learns the features' mean, and the direction
    in which objects differ from the backdrop. Where a batch has a `label` [B,H,W] beside its `image`, it also learns a
    correction to the features and to that judgement. A label that is 255 everywhere counts as none.

    Args:
        num_slots: K, the most groups in an image or a frame, with the backdrop. That is slot 0, and objects follow from
            the largest down.
        coarseness: above 1 gives fewer and larger objects, and below 1 more.
        backdrop: from 0 to 1. Groups whose score is below it join the backdrop.
        hidden_size: the hidden width of the correction that labels train.
        likeness: from 0 to 1. How like its examples an object must be. Lower finds more objects, and more false ones.
        **kwargs: those of `PhotoModel`.
    """

    background_slot = 0
    supports_xla = False

    def __init__(
        self,
        num_slots: int = 32,
        coarseness: float = 1.0,
        backdrop: float = 0.3,
        hidden_size: int = 64,
        likeness: float = 0.63,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive(coarseness=coarseness)
        check_positive_integers(hidden_size=hidden_size)
        if not 0 < likeness <= 1:
            raise ValueError(f"likeness must be above 0 and at most 1, not {likeness}.")
        self.grouping = AffinityGrouping(num_slots, _THRESHOLD * coarseness, backdrop, name="grouping")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        width = 2 * self.feature_size
        self.centre = self.add_weight(shape=(width,), initializer="zeros", autocast=False, name="centre")
        self.direction = self.add_weight(shape=(width,), initializer="random_normal", autocast=False, name="direction")
        self.calibration = self.add_weight(shape=(2,), initializer="zeros", autocast=False, name="calibration")
        self.correction = Mlp([self.hidden_size, width + 1], "zeros", dtype=self.dtype_policy, name="correction")
        self.correction.build((None, width))
        self.grouping.build((None, None, None, width))

    def patch_inputs(self, batch: Tensors) -> Tensors:
        grid = rasters.grid_for(batch["image"], self.patches)
        return self._grouping_inputs(self.describe(rasters.rgb(batch["image"]), grid), batch)

    def _grouping_inputs(self, described: Tensors, batch: Tensors) -> Tensors:
        grid = tf.shape(described["features"])[1:3]
        label = tf.cast(batch.get("label", tf.fill(tf.shape(batch["image"])[:3], IGNORED_BYTE)), tf.uint8)
        attention = tf.reduce_mean(described["attention"], axis=-1) * tf.cast(tf.reduce_prod(grid), tf.float32)
        maps = {
            "features": tf.cast(last_block(described), tf.float16),
            "salience": tf.math.log(attention + 1e-3),
            "patch_label": tf.image.resize(label[..., None], grid, "nearest")[..., 0],
        }
        index = tf.range(self.patches) % tf.reduce_prod(grid)  # Repeats give every aspect the same shape.
        return {key: tf.gather(_flat(x), index, axis=1) for key, x in maps.items()}

    def noise_spec(self, shapes: Any) -> dict[str, Noise]:
        return {"patches": Noise("uniform", (self.patches,))}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        batch = batch if "features" in batch else self.patch_inputs(batch)
        chosen = tf.math.top_k(noise["patches"], min(_SAMPLED, self.patches)).indices
        features, salience, label = (
            tf.gather(batch[key], chosen, batch_dims=1) for key in ("features", "salience", "patch_label")
        )
        features = tf.cast(features, tf.float32)
        vectors = tf.stop_gradient(self._centred(features))
        # The first principal direction, on the side that the class token attends to. Both sides have a minimum of the
        # loss, so attention alone leads at first. Otherwise the random start would choose.
        along = self._along_direction(vectors)
        relative = salience - tf.reduce_mean(salience, axis=1, keepdims=True)
        spread = tf.where(step < _ATTENTION_STEPS, 0.0, along**2)
        terms = {"direction_loss": -tf.reduce_mean(spread + 0.02 * along * relative, axis=1)}
        # Scores are scaled to the chance that a patch gets more than its image's usual attention.
        logits = self._calibrated(tf.stop_gradient(along))
        misjudged = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(relative > 0, tf.float32), logits)
        terms["calibration_loss"] = tf.reduce_mean(misjudged, axis=1)
        change, objectness = self._taught(vectors, tf.stop_gradient(logits))
        terms |= _label_losses(tf.nn.l2_normalize(vectors + change, -1), objectness, tf.cast(label, tf.int32))
        terms["change_loss"] = _RESTRAINT * tf.reduce_mean(tf.reduce_sum(change**2, axis=-1), axis=1)
        centre_loss = tf.reduce_mean(tf.reduce_sum((features - self.centre) ** 2, axis=-1), axis=1) / 2
        return terms | {"loss": tf.add_n(list(terms.values())), "centre_loss": centre_loss}

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        return {
            "loss": [self.direction, self.calibration, *self.correction.trainable_variables],
            "centre_loss": [self.centre],
        }

    def _centred(self, features: tf.Tensor) -> tf.Tensor:
        outputs, keys = (tf.nn.l2_normalize(x, -1) for x in tf.split(features - self.centre, 2, axis=-1))
        return tf.nn.l2_normalize(tf.concat([outputs, _KEY_WEIGHT * keys], axis=-1), -1)

    def _along_direction(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matvec(vectors, tf.nn.l2_normalize(self.direction))

    def _calibrated(self, along: tf.Tensor) -> tf.Tensor:
        return _OBJECTNESS_GAIN * ((0.5 + self.calibration[0]) * along + self.calibration[1])

    def _taught(self, vectors: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what labels add to the vectors, and the objectness with what they add. Both start as nothing."""
        correction = tf.cast(self.correction(vectors), tf.float32)
        return 0.1 * correction[..., 1:], logits + correction[..., 0]

    def _look(self, image: tf.Tensor) -> _following.Patches:
        pixels = rasters.rgb(image)
        return self._patches(pixels, last_block(self.describe(pixels, rasters.grid_for(image, self.patches))))

    def _patches(self, pixels: tf.Tensor, features: tf.Tensor) -> _following.Patches:
        vectors = self._centred(features)
        logits = self._calibrated(self._along_direction(vectors))
        change, objectness = self._taught(vectors, logits)
        overturned = tf.tanh(objectness / 2) - tf.tanh(logits / 2)
        change += _TAUGHT_SHIFT * overturned[..., None] * tf.nn.l2_normalize(self.direction)
        return _following.Patches(pixels, tf.nn.l2_normalize(vectors + change, -1), objectness)

    def _groups(self, patches: _following.Patches) -> tf.Tensor:
        return self.grouping(patches.vectors, patches.objectness)

    def _masks(self, patches: _following.Patches, shares: tf.Tensor) -> Tensors:
        """Returns what `split` does, from each patch's `shares` [B,h,w,K] of the slots."""
        weights = tf.math.divide_no_nan(shares, tf.reduce_sum(shares, (1, 2), keepdims=True))
        return {
            "masks": tf.transpose(rasters.follow_edges(shares, patches.pixels), (0, 3, 1, 2)),
            "slots": tf.nn.l2_normalize(tf.einsum("bhwk,bhwd->bkd", weights, patches.vectors), -1),
            "scores": tf.sigmoid(tf.einsum("bhwk,bhw->bk", weights, patches.objectness)),
        }

    def split(self, image: tf.Tensor) -> Tensors:
        patches = self._look(image)
        return self._masks(patches, tf.one_hot(self._groups(patches), self.num_slots))

    def encode(self, image: tf.Tensor, patches: tf.Tensor) -> Encoded:
        """Returns what prompts need of one picture [H,W,3]. More patches than the model's own are seen in tiles."""
        layer, grid = self.pretrained.layer, rasters.grid_for(image[None], patches)
        colours = rasters.resized(rasters.rgb(image[None]), grid * layer.patch_size)[0]

        def features_in(start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
            return last_block(layer(tiles.window(colours, start * layer.patch_size, end * layer.patch_size)[None]))[0]

        is_own = patches <= self.patches
        features = tiles.in_tiles(
            features_in, grid, 2 * self.feature_size, tf.float32, tf.where(is_own, patches, _TILE), margin=2
        )
        seen = self._patches(colours[None], features[None])
        groups = tf.cond(is_own, lambda: self._groups(seen)[0], lambda: tf.zeros(grid, tf.int32))
        return Encoded(tf.shape(image)[:2], colours, seen.vectors[0], groups)

    def start(self, frame: tf.Tensor, mask: tf.Tensor | None = None) -> Tensors:
        """Begins a video with its first frame [B,H,W,C].

        Without a `mask` it finds the objects, and `step` admits new ones. With one, integers [B,H,W] in which 0 is
        the backdrop and 255 is unknown, only its objects are followed, under their own values.

        Returns:
            What `segment` does, each slot's `identities` [B,K], and the `state` that `step` takes. The values of
            `segmentation` are identities. A slot may pass to a new object, which gets a new identity.
        """
        return self._start(self._look(frame), mask)

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        """Returns what `start` does, for the next frame."""
        return self._step(self._look(frame), state)

    def _start(self, patches: _following.Patches, mask: tf.Tensor | None = None) -> Tensors:
        if mask is None:
            memory = _following.from_groups(patches, self._groups(patches), self.num_slots)
            return self._followed(patches, memory)
        mask = tf.ensure_shape(tf.cast(mask, tf.int32), (None, None, None))
        same_size = tf.reduce_all(tf.shape(mask) == tf.shape(patches.pixels)[:3])
        with tf.control_dependencies([tf.Assert(same_size, ["mask: expected the frame's batch, height and width."])]):
            return self._followed(patches, _following.from_mask(patches, mask, self.num_slots), given=mask)

    def _step(self, patches: _following.Patches, state: tf.Tensor) -> Tensors:
        memory = _following.Memory.unpack(state, patches, self.num_slots)
        none = tf.zeros_like(patches.objectness, tf.int32)  # A mask admits no new objects, so it needs no grouping.
        groups = tf.cond(tf.reduce_any(memory.newest >= 0), lambda: self._groups(patches), lambda: none)
        return self._followed(patches, _following.advance(memory, patches, groups))

    def _followed(
        self, patches: _following.Patches, memory: _following.Memory, given: tf.Tensor | None = None
    ) -> Tensors:
        shares = tf.reshape(memory.shares[:, -1], (*tf.unstack(tf.shape(patches.objectness)), self.num_slots))
        coarse = self._masks(patches, shares)
        if given is None:
            found = self._at_size(coarse, patches.pixels)
        else:
            found = self._of_slots(coarse, _following.slots_of(given, memory.identities))
        identities = tf.gather(memory.identities, found["segmentation"], batch_dims=1)
        return found | {"segmentation": identities, "identities": memory.identities, "state": memory.pack()}

    def endpoints(self) -> dict[str, Endpoint]:
        prompts = signatures.endpoints(self.encode, self.patches, 2 * self.feature_size, self.likeness)
        return super().endpoints() | _following.endpoints(self._look, self._start, self._step) | prompts


def last_block(described: Tensors) -> tf.Tensor:
    return tf.concat([described["features"], described["keys"]], axis=-1)


def _flat(grid: tf.Tensor) -> tf.Tensor:
    return tf.reshape(grid, (tf.shape(grid)[0], -1, *grid.shape[3:]))


def _label_losses(vectors: tf.Tensor, objectness: tf.Tensor, label: tf.Tensor) -> Tensors:
    """Returns losses [B] that are 0 for an image with no labels."""
    known = tf.cast(label != IGNORED_BYTE, tf.float32)
    is_object = known * tf.cast(label != BACKGROUND, tf.float32)
    others = known[:, None] * (1 - tf.eye(label.shape[1]))
    same = tf.cast(label[:, :, None] == label[:, None], tf.float32) * others * is_object[..., None]
    # A patch of an object should be more like the rest of that object than like anything else (Khosla et al., 2020).
    logits = tf.matmul(vectors, vectors, transpose_b=True) / _PAIR_TEMPERATURE
    log_shares = tf.nn.log_softmax(logits - 1e4 * (1 - others))
    sizes = tf.reduce_sum(same, axis=-1)
    pair = tf.math.divide_no_nan(-tf.reduce_sum(same * log_shares, axis=-1), sizes)
    judgement = tf.nn.sigmoid_cross_entropy_with_logits(is_object, objectness)

    def mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return tf.math.divide_no_nan(tf.reduce_sum(values * weights, axis=1), tf.reduce_sum(weights, axis=1))

    # Small objects weigh nearly as much as large ones, as they do in the scores.
    on_objects, on_backdrop = mean(judgement, is_object * tf.math.rsqrt(sizes + 1)), mean(judgement, known - is_object)
    return {
        "pair_loss": mean(pair, tf.math.divide_no_nan(1.0, tf.sqrt(sizes))),
        "backdrop_loss": _OBJECT_SHARE * on_objects + (1 - _OBJECT_SHARE) * on_backdrop,
    }
