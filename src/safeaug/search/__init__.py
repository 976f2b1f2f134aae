"""Searches for a policy."""
