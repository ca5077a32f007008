"""Facts about this machine: its processes, boot and time zone."""
