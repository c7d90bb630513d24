"""A regressor's scores, as `ibl predict` and `ibl concept` say them."""

from collections.abc import Mapping


def in_words(scores: Mapping[str, object]) -> str:
    """Those of RMSE, MAE and R² that are there."""
    forms = {"rmse": "RMSE {:,.6g}", "mae": "MAE {:,.6g}", "r2": "R² {:z.3f}"}
    known = (key for key in forms if isinstance(scores.get(key), float))
    return ", ".join(forms[key].format(scores[key]) for key in known)
