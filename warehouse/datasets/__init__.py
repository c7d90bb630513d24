"""Stored data sets: ingesting them, finding them, and reading their rows back."""

from .store import Dataset, find, is_stored, latest, load, stored

__all__ = ["Dataset", "find", "is_stored", "latest", "load", "stored"]
