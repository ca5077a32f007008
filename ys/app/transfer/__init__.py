"""Exporting and importing schedules."""
