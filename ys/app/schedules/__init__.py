"""Adding, changing and looking at schedules."""
