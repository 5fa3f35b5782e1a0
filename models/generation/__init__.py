"""Models that draw new scenes: from named concepts, or layer by layer."""
