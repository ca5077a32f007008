"""Checking and running a `Definition`, against a host that the caller provides."""
