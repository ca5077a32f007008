"""The YAML format of smoke tests and workflows: from a file's bytes to a checked `Definition`."""
