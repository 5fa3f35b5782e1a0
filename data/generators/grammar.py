"""Context-free grammars, and the sentences of the astronomers grammar (Manning and Schütze, 1999)."""

from collections.abc import Iterator, Sequence

import numpy as np

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.example import Example

NO_RULE = -1
PUNCTUATION = ".,;:!?\"'"


class Grammar:
    """Rules such as "VP -> V NP" and "V -> saw": two symbols or one word each. The first rule's symbol starts.

    A sentence is int32 numbers of `words`, from 1, padded with 0. A tree is int32 numbers of `rules`, with each node
    before its left subtree and that before its right one, padded with -1.

    Attributes:
        parent: each rule's symbol, [R].
        children: its two symbols, [R,2], or zeros.
        word: its word, [R], or 0.
        unfinished: the number that stands in a sentence for a symbol that was never expanded.
    """

    def __init__(self, rules: Sequence[str]) -> None:
        parts = [rule.split() for rule in rules]
        self.rules, self.symbols = tuple(rules), list(dict.fromkeys(part[0] for part in parts if part))
        for rule, part in zip(rules, parts, strict=True):
            if part[1:2] != ["->"] or (len(part) - 2, sum(x in self.symbols for x in part[2:])) not in ((1, 0), (2, 2)):
                raise ValueError(f"The rule {rule!r} must lead to one word, or to two symbols that have rules.")
        self.words = sorted({part[2] for part in parts if len(part) == 3})
        if not self.words:
            raise ValueError("A grammar needs a rule that leads to a word.")
        self.unfinished = len(self.words) + 1
        self.parent = np.array([self.symbols.index(part[0]) for part in parts], np.int32)
        self.children = np.array(
            [[*map(self.symbols.index, p[2:])] if len(p) == 4 else [0, 0] for p in parts], np.int32
        )
        self.word = np.array([self.words.index(part[2]) + 1 if len(part) == 3 else 0 for part in parts], np.int32)

    def encode(self, sentence: str, where: str) -> np.ndarray:
        """Returns the numbers of a sentence's words, whatever their case and punctuation."""
        numbers = {word.lower(): number for number, word in enumerate(self.words, 1)}
        words = sentence.lower().translate(dict.fromkeys(map(ord, PUNCTUATION), " ")).split()
        if not words:
            raise UserError(f"{where}: has no words. Use these: {', '.join(self.words)}.")
        for word in words:
            if word not in numbers:
                raise UserError(f"{where}: {unknown_name('word', word, self.words)}")
        return np.array([numbers[word] for word in words], np.int32)

    def decode(self, sentence: np.ndarray) -> str:
        return " ".join([*self.words, "?"][number - 1] for number in sentence if number)

    def bracketed(self, tree: np.ndarray) -> str:
        """Returns a tree as text, with ? for what was never expanded.

        Example:
            >>> ASTRONOMERS.bracketed(np.array([0, 2, 7, 11, 5]))
            '(S (NP astronomers) (VP (V saw) (NP stars)))'
        """
        rules = iter(tree)

        def subtree(symbol: int) -> str:
            rule = next(rules, NO_RULE)
            if rule == NO_RULE:
                return f"({self.symbols[symbol]} ?)"
            below = [self.words[self.word[rule] - 1]] if self.word[rule] else map(subtree, self.children[rule])
            return f"({self.symbols[symbol]} {' '.join(below)})"

        return subtree(0)

    def sample(self, rng: np.random.Generator, probabilities: np.ndarray, max_words: int) -> Example:
        """Returns the `words` and `tree` of a sentence. One that grows too long is drawn again."""
        while True:
            pending, words, tree = [0], list[int](), list[int]()
            while pending and len(pending) + len(words) <= max_words:
                edges = np.cumsum(probabilities * (self.parent == pending.pop()))
                tree.append(int(np.searchsorted(edges, rng.random() * edges[-1], "right")))
                if self.word[tree[-1]]:
                    words.append(self.word[tree[-1]])
                else:
                    pending.extend(self.children[tree[-1]][::-1])
            if not pending:
                return {"words": np.array(words, np.int32), "tree": np.array(tree, np.int32)}


_PROBABILITIES = {
    "S -> NP VP": 1.0,
    "NP -> NP PP": 0.4,
    "NP -> astronomers": 0.1,
    "NP -> ears": 0.18,
    "NP -> saw": 0.04,
    "NP -> stars": 0.18,
    "NP -> telescopes": 0.1,
    "VP -> V NP": 0.7,
    "VP -> VP PP": 0.3,
    "PP -> P NP": 1.0,
    "P -> with": 1.0,
    "V -> saw": 1.0,
}
ASTRONOMERS = Grammar(list(_PROBABILITIES))
ASTRONOMERS_PROBABILITIES = np.array(list(_PROBABILITIES.values()))
LONGEST_SENTENCE = 25


def astronomers(rng: np.random.Generator, count: int) -> Iterator[Example]:
    """Yields `words`, with their `tree` and the true `rule_probabilities`."""
    for _ in range(count):
        sentence = ASTRONOMERS.sample(rng, ASTRONOMERS_PROBABILITIES, LONGEST_SENTENCE)
        yield sentence | {"rule_probabilities": ASTRONOMERS_PROBABILITIES}
