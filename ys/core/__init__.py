"""Types and rules. Nothing here reads a clock or a file."""
