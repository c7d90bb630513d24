"""Stored data sets: ingesting them, finding them, and reading their rows back."""

from .store import Dataset, find, latest, load, stored

__all__ = ["Dataset", "find", "latest", "load", "stored"]
