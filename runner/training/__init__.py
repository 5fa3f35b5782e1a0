"""The training engine: the loop, its steps, feeding, checkpoints, devices and sweeps."""
