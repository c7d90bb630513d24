"""Experiments: their files, their data sets, and the trials that they ask for."""
