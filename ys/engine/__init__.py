"""Applying the rules to the store, one transaction at a time, for the daemon and the command line alike."""
