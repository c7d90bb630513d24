"""Measuring learners: splits, scores and generated domains."""
