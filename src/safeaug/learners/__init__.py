"""Learners: what the audit fits and scores."""
