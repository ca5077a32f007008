"""Checking a home and its surroundings, and giving the fix for each finding."""
