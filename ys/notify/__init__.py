"""The channels that carry a message to the user."""
