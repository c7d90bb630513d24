"""IB3: IB2 with a classification record for each instance, to filter out noise."""

from numbers import Real
from typing import Literal

from sklearn.utils._param_validation import Interval, StrOptions

from ibl_core.learners.base import parameter, with_parameters
from ibl_core.learners.incremental.base import IncrementalClassifier
from ibl_core.learners.incremental.kernel import Rule
from ibl_core.learners.incremental.records import Tests

_Z = Interval(Real, 0, 100, closed="both")


@with_parameters
class RecordTests:
    """The z-scores of the intervals that accept an instance and that drop one, and their kind.

    The defaults are one-sided 90% and 75%.
    """

    z_accept: float = parameter(_Z, default=1.2816)
    z_drop: float = parameter(_Z, default=0.6745)
    interval: Literal["wilson", "wald"] = parameter(
        StrOptions({"wilson", "wald"}), default="wilson"
    )

    def _rule(self) -> Rule:
        tests = Tests(float(self.z_accept), float(self.z_drop), self.interval == "wald")
        return Rule(keeps_records=True, tests=tests)


@with_parameters
class IB3(RecordTests, IncrementalClassifier):
    """Predicts from instances with a significantly good record, and drops significantly poor ones
    (Aha, Kibler and Albert, 1991).

    With `fallback`, instances on probation predict too while a class has no acceptable one.

    >>> X = [[x] for x in range(200)]
    >>> model = IB3().fit(X, ["low"] * 100 + ["high"] * 100)
    >>> model.predict([[20], [180]]).tolist(), len(model.sample_indices_) < 20
    (['low', 'high'], True)
    """

    fallback: bool = parameter("boolean", default=True)

    def _rule(self) -> Rule:
        return super()._rule()._replace(falls_back=bool(self.fallback))
