"""Class labels of any scalar type, as codes into a sorted array of classes."""

from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from ibl_core.arrays import Ints
from ibl_core.data.tables import as_arrow, undictionaried
from ibl_core.errors import InputError

Classes = NDArray[Any]

_FEW_CLASSES = 100
_ADVICE = (
    "For measurements use KNNRegressor or LocallyWeightedRegressor; "
    "if these numbers are classes, pass them as text."
)


def encode_labels(y: Any) -> tuple[Ints, Classes]:
    """Each row's code, and the sorted classes that the codes point into."""
    codes, classes = _encode(y)
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise InputError(
            "Unknown label type: continuous. A classifier needs classes, not measurements, "
            f"infinity or NaN. {_ADVICE}"
        )
    return codes, classes


def require_classes(classes: Classes, counts: Ints) -> None:
    """Refuse a whole table's labels if they are over 100 numbers, most in one row only."""
    single = int((counts == 1).sum())
    if len(classes) > _FEW_CLASSES and 2 * single > len(classes) and isinstance(classes[0], Number):
        raise InputError(
            f"The labels are {len(classes):,} different numbers, and {single:,} of them are in one "
            f"row only, so they look like measurements and not classes. {_ADVICE}"
        )


def encode_measurements(y: Any) -> tuple[Ints, Classes]:
    """Each row's code, and the sorted numbers that the codes point into."""
    codes, found = _encode(y)
    if len(found) and isinstance(found[0], str | bytes):
        raise InputError(f"A regressor needs numbers, but y holds {found.tolist()[0]!r}.")
    numbers, recode = np.unique(found.astype(float), return_inverse=True)
    if not np.isfinite(numbers).all():
        raise InputError("Input y contains NaN or infinity.")
    return recode.take(codes), numbers


def _encode(y: Any) -> tuple[Ints, Classes]:
    if y is None:
        raise InputError("This learner requires y to be passed, but the target y is None.")
    dtype = None
    if hasattr(y, "__arrow_c_stream__") and not hasattr(y, "columns") and not hasattr(y, "iloc"):
        y = pa.chunked_array(y)
    elif hasattr(y, "iloc") and (y.ndim == 1 or y.shape[1] == 1):
        # Not through numpy, which has floats for pandas' own integer and boolean types.
        y = y if y.ndim == 1 else y.iloc[:, 0]
        dtype = y.dtype if isinstance(y.dtype, np.dtype) else None
    elif hasattr(y, "__arrow_array__"):
        y = pa.array(y)
    elif not isinstance(y, pa.Array):
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
            y = column_or_1d(_keeping_gaps(y), warn=True)
        dtype = y.dtype
    column = undictionaried(as_arrow(y, "y"))
    if column.null_count:
        raise InputError(f"Input y contains NaN or None: {column.null_count} rows have no label.")
    encoded = column.dictionary_encode()
    found = np.asarray(encoded.dictionary.to_numpy(zero_copy_only=False), dtype)
    classes, recode = np.unique(found, return_inverse=True)
    return recode.take(encoded.indices.to_numpy()), classes


def merge_classes(known: Classes, found: Classes) -> Classes:
    """The sorted union. It is `known` itself where nothing is new."""
    if not len(known) or not len(found):
        return known if len(known) else found
    if isinstance(known[0], str) != isinstance(found[0], str):
        old, new = known.tolist()[0], found.tolist()[0]
        raise InputError(f"Labels were such as {old!r}, but now are such as {new!r}.")
    merged = np.union1d(known, found)
    return known if len(merged) == len(known) else merged


def _keeping_gaps(y: Any) -> Any:
    """numpy would turn a NaN in a list of words into the word 'nan'."""
    has_nan = isinstance(y, list | tuple) and any(
        isinstance(label, float) and label != label for label in y
    )
    return np.array(y, dtype=object) if has_nan else y
