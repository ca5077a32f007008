"""The launcher, and the keepers that own runs. Standard library only."""
