"""The sizes past which a file is refused. docs/reading-files.md lists them."""

from ibl_core.errors import InputError

MB = 1_000_000
COLUMNS = 20_000
FIELD_BYTES = 10 * MB
LINE_BYTES = 32 * MB
SHEET_BYTES = 1_000 * MB
UNPACKED_BYTES = 500 * MB
UNPACKED_RATIO = 200


def require_columns(count: int, file: str) -> None:
    if count > COLUMNS:
        raise InputError(f"{file} has {count:,} columns; the limit is {COLUMNS:,}.")


def require_unpacked(size: int, packed: int, file: str) -> None:
    if size > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise InputError(
            f"{file} decompresses to more than {UNPACKED_BYTES // MB} MB and {UNPACKED_RATIO} "
            "times its size, which is the limit. If that is expected, decompress it first."
        )
