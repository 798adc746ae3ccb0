"""The kernel behind `require`. Its operand is one bool, and its parameter a message's number."""

from __future__ import annotations

from ctensor import dtypes
from ctensor._backends.cuda.plan import FaultRecord, Integer, Launch, Request, plans
from ctensor._backends.cuda.planners.layout import operands_of


@plans("require", [dtypes.bool])
def _plan_require(request: Request) -> list[Launch]:
    (holds,) = operands_of(request)
    return [Launch("requirement::require", (1,), (1,), [holds.data, Integer(0), FaultRecord()])]
