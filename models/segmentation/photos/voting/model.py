"""Affinity with votes, our own method: it finds objects where `Affinity` alone finds regions."""

import functools
import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow.python.eager import record

from objectwise.data.example import IGNORED_BYTE
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_positive_integers
from objectwise.models.core import serving
from objectwise.models.core.base import Tensors, graph_function
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.noise import Noise
from objectwise.models.segmentation.photos import rasters
from objectwise.models.segmentation.photos.affinity import Affinity, last_block
from objectwise.models.segmentation.photos.encoded import Encoded
from objectwise.models.segmentation.photos.voting import _closer, _election, _outlines
from objectwise.models.segmentation.photos.voting._network import CELLS, LEVELS, SINGLES, WHOLES, VoteNetwork, Votes
from objectwise.models.segmentation.photos.voting._objective import LABEL_CELLS, VOTERS, vote_loss

_DROPPED = 0.15  # Of the features' channels, in training.
_WHOLE_WEIGHT = 0.75  # Of a whole's score, against that of one of a kind.
_UNVOTED_MARGIN = 0.85  # A group that no vote found needs this much more objectness, as a logit.
_HINT = 0.35  # The least score of a guess.
_COARSER = 2.5  # Of the groups that may be taught as wholes.


_traced = functools.lru_cache(maxsize=2)(graph_function)  # An eager call would otherwise trace anew.


class _View(NamedTuple):
    picture: Encoded
    objectness: tf.Tensor  # [h,w]
    votes: list[Votes]


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class VotingAffinity(Affinity):
    """Splits photographs into any number of objects, and keeps look-alikes apart. Video is followed as by `Affinity`.

    Each patch votes for the mask of its object. The votes learn from a batch's `label`, or from its `lessons`
    [B,H,W,2], which label the wholes and the single objects apart. Until then the objects are `Affinity`'s groups.

    Args:
        num_slots: the most groups that complete the votes, and the most objects in a frame of video, with the backdrop.
            A still may have more. K is this or the most that a still of the batch needs, whichever is larger.
        vote_width: the width of the network that votes. With 0, `train` makes a plain `Affinity`.
        certainty: from 0 to 1. The least score of an object that is voted for. Lower finds more, and more false ones.
        closer_looks: how many times a large picture of small objects may be seen again, in tiles of half the side.
        **kwargs: those of `Affinity`.
    """

    is_capped = False

    def __init__(
        self, num_slots: int = 32, vote_width: int = 96, certainty: float = 0.24, closer_looks: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(num_slots, **kwargs)
        check_positive_integers(vote_width=vote_width)
        if not 0 < certainty < 1:
            raise ValueError(f"certainty must be above 0 and below 1, not {certainty}.")
        if closer_looks < 0:
            raise ValueError(f"closer_looks must be 0 or more, not {closer_looks}.")
        self.network = VoteNetwork(vote_width, dtype=self.dtype_policy, name="votes")

    def build(self, image_shape: Shape) -> None:
        super().build(image_shape)
        self.network.build((None, None, None, 3 * self.feature_size))

    def patch_inputs(self, batch: Tensors) -> Tensors:
        """A picture of any aspect is squeezed into a square of patches."""
        side = math.isqrt(self.patches)
        described = self.describe(rasters.rgb(batch["image"]), tf.constant([side, side]))
        inputs = self._grouping_inputs(described, batch)
        label = batch.get("label", tf.fill(tf.shape(batch["image"])[:3], IGNORED_BYTE))
        lessons = tf.cast(batch.get("lessons", tf.stack([label] * len(LEVELS), axis=-1)), tf.uint8)
        return inputs | {
            "middle": tf.cast(described["middle"], tf.float16),
            "lessons": tf.image.resize(lessons, (side * LABEL_CELLS,) * 2, "nearest"),
        }

    def noise_spec(self, shapes: Any) -> dict[str, Noise]:
        channels, voters = Noise("uniform", (1, 1, 3 * self.feature_size)), Noise("uniform", (len(LEVELS), VOTERS))
        return super().noise_spec(shapes) | {"channels": channels, "voters": voters}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        """A batch's `grouping_weight` [B] says how much each picture teaches the groups. The default is 1."""
        batch = batch if "features" in batch else self.patch_inputs(batch)
        weight = batch.get("grouping_weight", 1.0)
        terms = {key: weight * value for key, value in super().objective(batch, noise, step).items()}
        side = math.isqrt(self.patches)
        last = tf.reshape(batch["features"][:, : side**2, : self.feature_size], (-1, side, side, self.feature_size))
        kept = tf.cast(noise["channels"] > _DROPPED, tf.float32) / (1 - _DROPPED)
        losses = [
            vote_loss(self.network, votes, batch["lessons"][..., level], noise["voters"][:, level])
            for level, votes in enumerate(self.network(self._standardised(batch["middle"], last) * kept))
        ]
        return terms | {"grouping_loss": terms["loss"], "loss": tf.add_n(losses)}

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        groups = super().variable_groups()
        return groups | {"grouping_loss": groups["loss"], "loss": self.network.trainable_variables}

    def _standardised(self, middle: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
        blocks = [tf.cast(x, tf.float32) for x in (*tf.split(middle, 2, axis=-1), last)]
        centred = [x - tf.reduce_mean(x, axis=-1, keepdims=True) for x in blocks]
        return tf.concat([tf.nn.l2_normalize(x, axis=-1) for x in centred], axis=-1) * self.feature_size**0.5

    def _view(self, image: tf.Tensor) -> _View:
        layer, grid = self.pretrained.layer, rasters.grid_for(image[None], self.patches)
        colours = rasters.resized(rasters.rgb(image[None]), grid * layer.patch_size)
        described = layer(colours)
        seen = self._patches(colours, last_block(described))
        picture = Encoded(tf.shape(image)[:2], colours[0], seen.vectors[0], self._groups(seen)[0])
        votes = self.network(self._standardised(described["middle"], described["features"]))
        return _View(picture, seen.objectness[0], votes)

    @property
    def _least_score(self) -> float:
        return self.certainty * self.coarseness**0.3

    def _objects_in(self, image: tf.Tensor) -> Tensors:
        view = self._view(image)
        return _outlines.outlined(view.picture, self._rough(view))

    def encode(self, image: tf.Tensor, patches: tf.Tensor) -> Encoded:
        """At its own number of patches, the groups are the objects that were voted for."""

        def with_objects() -> Encoded:
            view = self._view(image)
            masks = tf.pad(self._rough(view).masks, [(1, 0), (0, 0), (0, 0)], constant_values=0.35)
            cover = tf.nn.avg_pool2d(tf.transpose(masks, (1, 2, 0))[None], CELLS, CELLS, "VALID")[0]
            return view.picture._replace(groups=tf.argmax(cover, axis=-1, output_type=tf.int32))

        return tf.cond(patches == self.patches, with_objects, lambda: Affinity.encode(self, image, patches))

    def _rough(self, view: _View) -> _election.Rough:
        least = self._least_score
        weights = {WHOLES: _WHOLE_WEIGHT * self.coarseness**0.5, SINGLES: 1.0}
        levels = [
            _election.by_size(_election.candidates(self.network, view.votes[x], least / 2), weights[x]) for x in LEVELS
        ]
        chosen = _election.elected(_election.joined(*levels), least)
        least_logit = math.log(max(self.backdrop, 1e-30) / (1 - self.backdrop)) + _UNVOTED_MARGIN
        voted = tf.reshape(view.votes[WHOLES].objectness, tf.shape(view.objectness)) + (0.0 if self.backdrop else 99.0)
        rough = _election.with_groups(chosen, view.picture.groups, view.objectness, voted, least_logit, least)
        return _election.without_backdrop(rough) if self.backdrop else rough

    def _find(self, image: tf.Tensor) -> Tensors:
        look = graph_function(self._objects_in, input_signature=[tf.TensorSpec((None, None, None), tf.uint8)])
        found = _closer.with_closer_looks(
            look, image, self.patches, self.pretrained.layer.patch_size, self.closer_looks, self._least_score
        )
        areas = _closer.areas_of(found)
        order = tf.argsort(areas, direction="DESCENDING", stable=True)[: tf.math.count_nonzero(areas, dtype=tf.int32)]
        numbers = tf.scatter_nd(order[:, None] + 1, tf.range(tf.size(order)) + 1, [tf.size(areas) + 1])
        around = [(1, tf.maximum(self.num_slots - 1 - tf.size(order), 0))]
        return {
            "segmentation": tf.gather(numbers, found["segmentation"]),
            "scores": tf.pad(tf.gather(found["scores"], order), around),
            "slots": tf.pad(tf.gather(found["vectors"], order), [*around, (0, 0)]),
        }

    def split(self, image: tf.Tensor) -> Tensors:
        image = tf.convert_to_tensor(image)
        if image.dtype != tf.uint8:
            image = tf.saturate_cast(tf.round(255 * unit_pixels(image)), tf.uint8)
        with record.stop_recording():  # A caller's tape would trace the gradients of all these loops, for minutes.
            return serving.padded_batch(_traced(self._find), lambda index: image[index], tf.shape(image)[0])

    def guesses(self, image: tf.Tensor) -> Tensors:
        """Returns what a batch of one picture can teach without labels, each a segmentation with its objects' lists.

        `fine` and `coarse` are groups, `wholes` the coarse ones with exact outlines, and `singles` the votes.
        """
        view = self._view(image[0])
        vectors, objectness = view.picture.vectors[None], view.objectness[None]
        coarse = self.grouping(vectors, objectness, coarseness=_COARSER)[0]
        count = tf.reduce_max(coarse)
        cells = tf.one_hot(tf.repeat(tf.repeat(coarse, CELLS, axis=0), CELLS, axis=1) - 1, count, axis=0)
        scores = tf.sigmoid(tf.math.unsorted_segment_mean(view.objectness, coarse - 1, count))
        singles = _election.elected(_election.candidates(self.network, view.votes[SINGLES], _HINT), _HINT)
        found = {
            "wholes": _outlines.outlined(view.picture, _election.Rough(0.9 * cells, scores)),
            "singles": _outlines.outlined(view.picture, singles),
        }
        lists = {f"{name}_{key}": value for name, objects in found.items() for key, value in objects.items()}
        maps = {"fine": view.picture.groups, "coarse": coarse, "objectness": view.objectness}
        return {key: value[None] for key, value in (lists | maps).items()}
