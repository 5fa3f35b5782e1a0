"""A probabilistic context-free grammar, and how its trees are grown."""
