"""Where a job runs: its folder, its variables and its git checkout."""
