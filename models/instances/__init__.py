"""Models that tell apart any number of objects of one kind."""
