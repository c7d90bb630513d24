"""Learners that see all the rows at once and keep a subset of them."""
