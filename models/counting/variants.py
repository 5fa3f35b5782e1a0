"""What a variant of AIR or SQAIR owes. The published ones are beside their models, and ours are in `guided.py`."""

import abc
from typing import Any, NamedTuple

import tensorflow as tf

from objectwise.models.core.components import Component
from objectwise.models.counting.base import CountingModel, Objects


class Progress(NamedTuple):
    """What discovery knows of N images before it looks for one more object."""

    canvas: tf.Tensor  # [N,H,W,C]: the objects so far, drawn.
    count: tf.Tensor  # [N,1]: how many those are.
    going: tf.Tensor  # [N,1]: 0 once discovery has stopped.
    state: tf.Tensor  # [N,hidden], the RNN's.
    last: tf.Tensor  # The where and the what of the last object, side by side.


class Look(NamedTuple):
    """Where discovery looks next."""

    state: tf.Tensor  # The RNN's next.
    where: tuple[tf.Tensor, tf.Tensor]  # The posterior's mean and scale.
    image: tf.Tensor  # What the glimpse is read from.


class Finder(Component):
    """Says where discovery looks for each object. `model` is the `Air` or `Sqair` that it was given to."""

    any_size = False  # Whether the same weights suit images of another size.
    saturates = False  # Whether overlapping objects add up to white at most.
    reads_known = True  # Whether it needs a summary of the objects that SQAIR propagated.

    @abc.abstractmethod
    def input_sizes(self, model: CountingModel) -> tuple[tuple[int, ...], int]:
        """Returns the shape that `model.encode_view` takes, and the length that `model.discovery_rnn` takes."""

    @abc.abstractmethod
    def survey(self, model: CountingModel, image: tf.Tensor, known: tf.Tensor) -> Any:
        """Returns what `look` needs of an image. It is called once for all the objects."""

    @abc.abstractmethod
    def look(self, model: CountingModel, surveyed: Any, progress: Progress) -> Look:
        """Takes one step of the RNN."""

    def evidence(self, model: CountingModel, look: Look, drawn: tf.Tensor) -> tf.Tensor:
        """Returns a hint [N,1], from -1 to 1, that the object which was `drawn` is there. By default there is none."""
        return tf.zeros_like(look.state[:, :1])


class Slots(NamedTuple):
    """Each is [N,K,...], and a served `state` is all of them side by side. An object keeps its slot for life."""

    presence: tf.Tensor
    where: tf.Tensor
    what: tf.Tensor
    move: tf.Tensor  # The last change of x and y.
    temporal: tf.Tensor  # The states of the posterior's temporal RNN,
    prior: tf.Tensor  # and of the prior's RNN.
    identity: tf.Tensor
    issued: tf.Tensor  # How many identities there have been.

    def objects(self) -> Objects:
        return Objects(*self[:3])


class Forecast(NamedTuple):
    """The propagation prior: the logit of staying, and the means and scales of where and what."""

    logit: tf.Tensor
    where: tuple[tf.Tensor, tf.Tensor]
    what: tuple[tf.Tensor, tf.Tensor]
    state: tf.Tensor


class Proposal(NamedTuple):
    """A first look for each of the last frame's objects. Each is [N,K,...]."""

    glimpse: tf.Tensor  # What was seen.
    origin: tf.Tensor  # The where from which the posterior's mean takes a step.
    match: tf.Tensor  # A hint, from -1 to 1, that the object is still there.
    surprise: tf.Tensor  # The prior's where, less the one at which the object was found.


class SqairFollower(Component):
    """Says where propagation looks for each object. `model` is the `Sqair` that it was given to."""

    step_sizes: tuple[float, ...]  # How far one unit of the network's output moves each part of the where.

    def build(self, model: CountingModel) -> None:
        """Gives the model any networks that `propose` needs."""

    @abc.abstractmethod
    def propose(self, model: CountingModel, frame: tf.Tensor, slots: Slots, forecast: Forecast) -> Proposal:
        """Looks in a frame [N,H,W,C] for the objects of the last."""
