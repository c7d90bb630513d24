"""Recorded runs and trials, and the SQL views of all that a workspace holds."""
