"""The launcher, and the small detached process that owns one run."""
