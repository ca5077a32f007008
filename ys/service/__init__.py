"""Running the daemon as a user service of systemd or launchd."""
