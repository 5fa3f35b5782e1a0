"""Makes the labelled scenes that votes learn from, out of pictures with labels or without."""
