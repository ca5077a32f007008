"""The per-user process that fires due times and notifies the user."""
