"""What waits for a person's approval."""
