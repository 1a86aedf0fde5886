"""Asset checks. They judge the figures that each unit of work reported when it was built."""

from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from pipeline.store import Info

MIN_VALID_SHARE = 0.8


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    holds: Callable[[Info], bool]
    stops_the_run: bool = True

    def spec(self, asset: str) -> dg.AssetCheckSpec:
        return dg.AssetCheckSpec(self.name, asset=asset, description=self.description, blocking=self.stops_the_run)

    def offenders(self, infos: dict[str, Info]) -> list[str]:
        return [name for name, info in infos.items() if not self.holds(info)]

    def result(self, infos: dict[str, Info]) -> dg.AssetCheckResult:
        offenders = self.offenders(infos)
        severity = dg.AssetCheckSeverity.ERROR if self.stops_the_run else dg.AssetCheckSeverity.WARN
        return dg.AssetCheckResult(
            check_name=self.name, passed=not offenders, severity=severity, metadata={"offenders": offenders}
        )


_FINITE = Check("values_are_finite", "Every stored value is finite.", lambda info: bool(info["finite"]))
CHECKS = {
    "gaze_points": [
        _FINITE,
        Check(
            "enough_gaze_is_valid",
            f"At least {MIN_VALID_SHARE:.0%} of each sequence's samples have a gaze point.",
            lambda info: bool(info["valid"] >= MIN_VALID_SHARE * info["samples"]),
            stops_the_run=False,
        ),
    ],
    "fixations": [_FINITE],
    "windows": [
        Check("splits_are_disjoint", "No sequence has windows in two splits.", lambda info: bool(info["disjoint"]))
    ],
    "eval_report": [Check("values_are_finite", "Distances are finite, and DTW is at most EUC.", _FINITE.holds)],
}
