"""The per-user process that fires due times and tells the user."""
