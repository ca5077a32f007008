"""The MCP front end: schedules for a coding agent, over the same code as the command line."""
