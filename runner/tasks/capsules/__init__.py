"""The tasks of capsule models: grouping points, and sorting images into clusters."""
