"""Grows a batch of parse trees inside a graph. Each choice decides which choices follow, and how many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from objectwise.data.generators.grammar import NO_RULE, Grammar


class Node(NamedTuple):
    """The leftmost symbol of each of N trees that is not yet expanded. All but `number` are [N,...]."""

    number: tf.Tensor  # How many nodes came before.
    symbol: tf.Tensor
    parent_rule: tf.Tensor
    parent_state: tf.Tensor
    words_done: tf.Tensor
    pending: tf.Tensor  # The symbols that wait, with this one.


class Choice(NamedTuple):
    rule: tf.Tensor  # int32 [N]
    state: tf.Tensor  # [N,H], which the node's children inherit.
    log_probs: tf.Tensor  # [N,2]: two log-probabilities of the choice, each summed over the tree.


class Trees(NamedTuple):
    rules: tf.Tensor  # int32 [N, 2 * max_words - 1]
    words: tf.Tensor  # int32 [N, max_words + 1]
    log_probs: tf.Tensor  # [N,2]


def grow(grammar: Grammar, max_words: int, root_state: tf.Tensor, decide: Callable[[Node], Choice]) -> Trees:
    """Expands the trees from the left until all are whole.

    A tree stops once it needs more than `max_words` leaves, and its waiting symbols end its sentence as `unfinished`.
    Without that cap, a grammar that favours recursion would grow for ever.
    """
    count, width, max_nodes = root_state.shape[0] or tf.shape(root_state)[0], max_words + 1, 2 * max_words - 1

    def growing(now: dict[str, Any]) -> tf.Tensor:
        return (now["pending"] > 0) & (now["done"] + now["pending"] <= max_words)

    def expand(now: dict[str, Any]) -> tuple[dict[str, Any]]:
        symbol, parent_rule, parent_state = (stack[:, 0] for stack in now["stacks"])
        choice = decide(Node(now["number"], symbol, parent_rule, parent_state, now["done"], now["pending"]))
        active = growing(now)
        rule = tf.where(active, choice.rule, 0)
        word = tf.gather(grammar.word, rule)
        emits, branches = tf.cast(active & (word > 0), tf.int32), tf.cast(active & (word == 0), tf.int32)
        pairs = tf.gather(grammar.children, rule), tf.stack([rule] * 2, 1), tf.stack([choice.state] * 2, 1)
        later = {
            "number": now["number"] + 1,
            "stacks": tuple(_replace_top(*both, word == 0) for both in zip(now["stacks"], pairs, strict=True)),
            "pending": now["pending"] + branches - emits,
            "done": now["done"] + emits,
            "words": now["words"] + (emits * word)[:, None] * tf.one_hot(now["done"], width, dtype=tf.int32),
            "rules": tf.where(active[:, None] & (tf.range(max_nodes) == now["number"]), rule[:, None], now["rules"]),
            "log_probs": now["log_probs"] + tf.where(active[:, None], choice.log_probs, 0.0),
        }
        return (tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), later, now),)

    zeros = tf.zeros((count, width), tf.int32)
    start = {
        "number": tf.constant(0),
        "stacks": (zeros, zeros + NO_RULE, tf.repeat(root_state[:, None], width, axis=1)),
        "pending": zeros[:, 0] + 1,
        "done": zeros[:, 0],
        "words": zeros,
        "rules": tf.fill((count, max_nodes), NO_RULE),
        "log_probs": tf.zeros((count, 2)),
    }
    (end,) = tf.while_loop(lambda now: tf.reduce_any(growing(now)), expand, (start,), maximum_iterations=max_nodes)
    left_over = tf.sequence_mask(end["done"] + end["pending"], width) & (end["words"] == 0)
    return Trees(end["rules"], tf.where(left_over, grammar.unfinished, end["words"]), end["log_probs"])


def _replace_top(stack: tf.Tensor, pair: tf.Tensor, push: tf.Tensor) -> tf.Tensor:
    """Drops entry 0 of each stack [N,S,...], and puts a `pair` [N,2,...] there where `push` says so."""
    pushed, popped = tf.concat([pair, stack[:, 1:-1]], axis=1), tf.concat([stack[:, 1:], stack[:, -1:]], axis=1)
    return tf.where(tf.reshape(push, (-1, *[1] * (stack.shape.rank - 1))), pushed, popped)


def edit_distance(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the Levenshtein distances of sentences [N,A] and [N,B]. XLA cannot compile `tf.edit_distance`."""
    places = tf.range(second.shape[1] + 1)
    insertions = tf.where(places[:, None] >= places, places[:, None] - places, 10**6)

    def next_row(row: tf.Tensor, word: tf.Tensor) -> tf.Tensor:
        replaced = row[:, :-1] + tf.cast(second != word[:, None], tf.int32)
        without_insertions = tf.concat([row[:, :1] + 1, tf.minimum(row[:, 1:] + 1, replaced)], axis=1)
        return tf.where(word[:, None] > 0, tf.reduce_min(without_insertions[:, None] + insertions, axis=2), row)

    last_row = tf.foldl(next_row, tf.transpose(first), places + tf.zeros_like(second[:, :1]))
    return tf.gather(last_row, tf.math.count_nonzero(second, axis=1, dtype=tf.int32), batch_dims=1)
