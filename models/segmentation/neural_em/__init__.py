"""Neural Expectation Maximization, on still images and on video."""
