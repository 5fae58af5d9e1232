"""Importance for a target: what is kept of the records that have it, and what that says."""
