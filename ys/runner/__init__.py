"""An entry point that a daemon of ys 0.1 still calls after an upgrade."""
