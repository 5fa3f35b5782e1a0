"""A probabilistic context-free grammar, with a recurrent network that proposes parses."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from objectwise import estimators
from objectwise.data.generators.grammar import ASTRONOMERS, PUNCTUATION, Grammar
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Mlp, Shape, check_axes, check_positive_integers
from objectwise.models.core.base import Endpoint, Tensors, graph_function
from objectwise.models.core.latent import swap_particles
from objectwise.models.core.noise import Noise, choose, fixed_batch
from objectwise.models.density.pcfg.derivation import Choice, Node, Trees, edit_distance, grow
from objectwise.models.density.shared.discrete import DiscreteModel, Particles

_COUNTED = 8  # Larger counts of symbols or spare words look alike to the network.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Pcfg(DiscreteModel):
    """Learns the probabilities of given rules. A tree explains a sentence with exp(-d²), for the edit distance d.

    Args:
        rules: as for `data.generators.grammar.Grammar`, which also says how sentences and trees are numbered.
        max_words: the most words in a sentence, and leaves in a tree. It is the width of the input, and may change
            after training.
        hidden_size: the width of the inference network: the GRU that reads the sentence, and the one that runs down the
            tree.
        follows_position: whether the inference network sees the remaining words, and how many symbols wait for them.
            Otherwise it sees one code of the whole sentence, as in the paper.
        start_spread: the standard deviation of the rules' initial logits.
        **kwargs: those of `DiscreteModel`.

    Call shapes: `words` int32 [B,max_words] in. Out come the likeliest `tree` int32 [B,2*max_words-1] of
    `served_particles`, its `distance` int32 [B], which is 0 for a true parse, and the bound `log_likelihood` [B].

    Example:
        >>> Pcfg(max_words=5, hidden_size=8)(tf.constant([[1, 3, 4, 0, 0]]))["tree"].shape
        TensorShape([1, 9])

    Reference: Le et al., "Revisiting Reweighted Wake-Sleep for Models with Stochastic Control Flow", 2019.
    """

    input_key = "words"
    unsupported: Mapping[str, str] = dict.fromkeys(
        ("concrete", "relax", "dvae", "dvae_plus"), "cannot relax the choices that shape a tree"
    )

    def __init__(
        self,
        rules: Sequence[str] = ASTRONOMERS.rules,
        max_words: int = 25,
        hidden_size: int = 100,
        follows_position: bool = False,
        start_spread: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(max_words=max_words, hidden_size=hidden_size)
        self.grammar = Grammar(rules)
        self.rules = list(rules)
        self.allowed = self.grammar.parent == np.arange(len(self.grammar.symbols))[:, None]  # [symbols,rules]
        policy = self.dtype_policy
        self.reader = keras.layers.GRU(hidden_size, return_sequences=True, use_cudnn=False, dtype=policy, name="reader")
        self.reader.supports_masking = True  # It does use a mask, but Keras would warn that it does not.
        self.cell = keras.layers.GRUCell(hidden_size, dtype=policy, name="cell")
        self.branching = np.flatnonzero(self.allowed.sum(axis=1) > 1)  # Other symbols have nothing to decide.
        self.heads = [Mlp([50, 25, len(rules)], dtype=policy, name=f"head_{symbol}") for symbol in self.branching]

    def build(self, words_shape: Shape) -> None:
        check_axes(self, words_shape, "batch", "words")
        start = keras.initializers.RandomNormal(stddev=self.start_spread)
        self.logits = self.add_weight(shape=self.allowed.shape[1:], initializer=start, autocast=False, name="logits")
        self.reader.build((None, None, self.grammar.unfinished))
        self.cell.build((None, self.hidden_size + sum(self.allowed.shape) + 2 * _COUNTED * self.follows_position))
        for head in self.heads:
            head.build((None, self.hidden_size))
        self.build_control(self.grammar.unfinished)

    def rule_log_probs(self) -> tf.Tensor:
        """Returns the log-probability of each rule, given its symbol: [R]."""
        return self.logits - tf.gather(tf.reduce_logsumexp(self._by_symbol(self.logits), axis=1), self.grammar.parent)

    def _by_symbol(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.where(self.allowed, logits, -math.inf)

    def observe(self, inputs: tf.Tensor, noise: Tensors) -> tf.Tensor:
        if inputs.shape[1:] != (self.max_words,):
            raise ValueError(f"Pcfg takes [batch, {self.max_words}] words, padded with 0, not shape {inputs.shape}.")
        return tf.cast(inputs, tf.int32)

    def summary(self, observed: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.one_hot(observed - 1, self.grammar.unfinished), axis=1)

    def particle_noise(self) -> Noise:
        return Noise("uniform", (2 * self.max_words - 1,))

    def _parse(self, words: tf.Tensor, uniform: Any = None, tree: Any = None, delta: float = 0.0) -> Trees:
        """Runs q on sentences [B,W]. It draws with `uniform` [K*B,T], or follows a `tree` [B,T]."""
        backwards = words[:, ::-1]
        read = self.reader(tf.one_hot(backwards - 1, self.grammar.unfinished), mask=backwards > 0)
        codes = tf.cast(read, tf.float32)[:, ::-1]  # [B,W,H]: each is of the words from there on.
        lengths = tf.math.count_nonzero(words, axis=1, dtype=tf.int32)
        rows = tf.shape(tree if uniform is None else uniform)[0]
        sentence = tf.range(rows) % tf.shape(words)[0]
        whole, lengths = tf.gather(codes[:, 0], sentence), tf.gather(lengths, sentence)

        def decide(node: Node) -> Choice:
            seen = [tf.one_hot(node.symbol, self.allowed.shape[0]), tf.one_hot(node.parent_rule, self.allowed.shape[1])]
            if self.follows_position:
                here = tf.reshape(tf.one_hot(node.words_done, words.shape[1]), (-1, tf.shape(words)[0], words.shape[1]))
                counts = node.pending - 1, lengths - node.words_done - node.pending
                seen += [tf.reshape(tf.einsum("kbw,bwh->kbh", here, codes), (rows, self.hidden_size))]
                seen += [tf.one_hot(tf.minimum(count, _COUNTED - 1), _COUNTED) for count in counts]
            else:
                seen += [whole]
            state = tf.cast(self.cell(tf.concat(seen, axis=-1), [node.parent_state])[0], tf.float32)
            logits = sum(
                tf.cast(node.symbol == int(symbol), tf.float32)[:, None] * tf.cast(head(state), tf.float32)
                for symbol, head in zip(self.branching, self.heads, strict=True)
            )
            log_q = tf.nn.log_softmax(tf.where(tf.gather(self.allowed, node.symbol), logits, -math.inf))
            log_proposal = estimators.defensive_logits(log_q, delta) if delta else log_q
            rule = choose(log_proposal, uniform[:, node.number]) if tree is None else tree[:, node.number]
            chosen = tf.one_hot(rule, self.allowed.shape[1], True, False)[:, None]
            return Choice(rule, state, tf.reduce_sum(tf.where(chosen, tf.stack([log_q, log_proposal], 1), 0.0), -1))

        return grow(self.grammar, self.max_words, tf.zeros((rows, self.hidden_size)), decide)

    def tree_log_q(self, words: tf.Tensor, tree: tf.Tensor) -> tf.Tensor:
        """Returns log q(tree | words), [B], for trees [B,2*max_words-1]."""
        return self._parse(words, tree=tree).log_probs[:, 0]

    def parses(self, words: tf.Tensor, noise: tf.Tensor, delta: float = 0.0) -> Tensors:
        """Returns each particle's `tree`, `distance`, `log_joint`, `log_q` and `log_proposal`: [K,B,...]."""
        trees = self._parse(words, tf.reshape(noise, (-1, noise.shape[-1])), delta=delta)
        distance = edit_distance(trees.words, tf.tile(words, (tf.shape(noise)[0], 1)))
        log_prior = tf.reduce_sum(tf.one_hot(trees.rules, self.allowed.shape[1]) * self.rule_log_probs(), axis=(1, 2))
        found = {"tree": trees.rules, "distance": distance, "log_joint": log_prior - tf.cast(distance, tf.float32) ** 2}
        found |= {"log_q": trees.log_probs[:, 0], "log_proposal": trees.log_probs[:, 1]}
        return {key: tf.reshape(x, (noise.shape[0], -1, *x.shape[1:])) for key, x in found.items()}

    def propose(self, observed: tf.Tensor, noise: tf.Tensor, delta: float = 0.0) -> Particles:
        found = self.parses(observed, noise, delta)
        return Particles(found["log_joint"], found["log_q"], found["log_proposal"])

    def sample_trees(self, uniform: tf.Tensor) -> Trees:
        """Draws from the grammar, with `particle_noise` [N,T]."""
        logits, nothing = tf.stop_gradient(self._by_symbol(self.logits)), tf.zeros_like(uniform[:, :1])

        def decide(node: Node) -> Choice:
            rule = choose(tf.gather(logits, node.symbol), uniform[:, node.number])
            return Choice(rule, nothing, tf.tile(nothing, (1, 2)))

        return grow(self.grammar, self.max_words, nothing, decide)

    def dream(self, noise: tf.Tensor) -> tf.Tensor:
        trees = self.sample_trees(tf.reshape(noise, (-1, noise.shape[-1])))
        return tf.reshape(self.tree_log_q(trees.words, trees.rules), (noise.shape[0], -1))

    def call(self, words: tf.Tensor) -> Tensors:
        noise = fixed_batch(self.particle_noise(), self.served_particles, tf.shape(words)[0])
        found = self.parses(self.observe(words, {}), noise)
        # Parses that use the same rules tie. Rounding, which varies with the batch, must not choose between them.
        near_best = found["log_joint"] >= tf.reduce_max(found["log_joint"], axis=0) - 1e-3
        best = tf.argmax(tf.cast(near_best, tf.int32) * tf.range(self.served_particles, 0, -1)[:, None], axis=0)
        outputs = {key: tf.gather(swap_particles(found[key]), best, batch_dims=1) for key in ("tree", "distance")}
        return outputs | {"log_likelihood": estimators.iwae(found["log_joint"] - found["log_q"])}

    def endpoints(self) -> dict[str, Endpoint]:
        parse = graph_function(self, input_signature=[tf.TensorSpec((None, self.max_words), tf.int32)])  # One graph.
        return {
            "serving_default": Endpoint(lambda words: parse(words), {"words": tf.one_hot([0], self.max_words, 1, 0)}),
            "from_text": Endpoint(
                lambda text: parse(self._encode(text)), {"text": tf.constant(self.grammar.words[:1])}
            ),
        }

    def _encode(self, text: tf.Tensor) -> tf.Tensor:
        """The graph's counterpart of `Grammar.encode`."""
        split = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(text, "utf-8"), f"[{PUNCTUATION}]", " "))
        matches = split.flat_values[:, None] == [word.lower() for word in self.grammar.words]
        unknown, lengths = tf.boolean_mask(split.flat_values, ~tf.reduce_any(matches, axis=1)), split.row_lengths()
        fits = tf.reduce_all((lengths > 0) & (lengths <= self.max_words))
        checks = [
            tf.Assert(tf.size(unknown) == 0, ["text: unknown words", unknown]),
            tf.Assert(fits, [f"text: expected 1 to {self.max_words} words in each sentence."]),
        ]
        with tf.control_dependencies(checks):
            numbers = tf.argmax(tf.cast(matches, tf.int32), axis=1, output_type=tf.int32) + 1
        return split.with_flat_values(numbers).to_tensor(shape=(None, self.max_words))
