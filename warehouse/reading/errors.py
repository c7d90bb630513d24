"""Faults of a file. Some callers wait out one that is empty or changing."""

from collections.abc import Iterator
from contextlib import contextmanager

from ibl_core.errors import InputError


class EmptyFileError(InputError):
    """The file has no rows, or none yet."""


class ChangingFileError(InputError):
    """The file is being written, so reading it again later may succeed."""


@contextmanager
def damage_reported(file: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{file} is damaged, or of a kind that is not read: {cause}") from error
