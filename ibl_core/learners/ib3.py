"""IB3: IB2 with a classification record for each instance, to filter out noise."""

from numbers import Real
from typing import Any, ClassVar, Literal

from sklearn.utils._param_validation import Interval, StrOptions

from ibl_core.learners.base import Missing, Nominal, RandomState
from ibl_core.learners.incremental import IncrementalClassifier
from ibl_core.learners.records import Tests
from ibl_core.learners.walk import Rule


class IB3(IncrementalClassifier):
    """Predicts from instances with a significantly good record, and drops significantly poor ones
    (Aha, Kibler and Albert, 1991).

    Parameters
    ----------
    z_accept : float
        The z-score of the intervals that accept an instance. The default is one-sided 90%.
    z_drop : float
        The z-score of the intervals that drop one. The default is one-sided 75%.
    interval : {"wilson", "wald"}
    missing, nominal, shuffle, random_state
        As for `ConceptClassifier`.

    >>> X = [[x] for x in range(200)]
    >>> model = IB3().fit(X, ["low"] * 100 + ["high"] * 100)
    >>> model.predict([[20], [180]]).tolist(), len(model.sample_indices_) < 20
    (['low', 'high'], True)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **IncrementalClassifier._parameter_constraints,
        "z_accept": [Interval(Real, 0, 100, closed="both")],
        "z_drop": [Interval(Real, 0, 100, closed="both")],
        "interval": [StrOptions({"wilson", "wald"})],
    }

    def __init__(
        self,
        *,
        z_accept: float = 1.2816,
        z_drop: float = 0.6745,
        interval: Literal["wilson", "wald"] = "wilson",
        missing: Missing = "one",
        nominal: Nominal = None,
        shuffle: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        super().__init__(
            missing=missing, nominal=nominal, shuffle=shuffle, random_state=random_state
        )
        self.z_accept = z_accept
        self.z_drop = z_drop
        self.interval = interval

    def _rule(self) -> Rule:
        tests = Tests(float(self.z_accept), float(self.z_drop), self.interval == "wald")
        return Rule(keeps_records=True, tests=tests)
