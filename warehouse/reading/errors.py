"""Faults of a file that some callers can wait out."""

from ibl_core.errors import InputError


class EmptyFileError(InputError):
    """The file has no rows, or none yet."""


class ChangingFileError(InputError):
    """The file is being written, so reading it again later may succeed."""
