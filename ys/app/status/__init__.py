"""What `ys status` shows."""
