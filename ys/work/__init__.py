"""An entry point that a runner of ys 0.1 still calls after an upgrade."""
