"""A fixed camera's video teaches its own detector: what moves is cut out, and pasted into groups on the empty scene."""
