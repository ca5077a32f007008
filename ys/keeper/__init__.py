"""The launcher, and the process that each run has to itself. Standard library only."""
