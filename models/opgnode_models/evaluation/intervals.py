"""Figures with 95% intervals, from a percentile bootstrap over images. A share's is no narrower than Wilson's."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Replicates = NDArray[np.float64]
"""A figure for the images as they are, and then for each resample. NaN where it is undefined."""

_RESAMPLES = 1000
_INTERVAL_PERCENTILES = (2.5, 97.5)
NORMAL_QUANTILE = 1.96
DECIMALS = 4


@dataclass(frozen=True)
class Estimate:
    """A figure and the ends of its 95% interval. Where all resamples agree, as those of one image do, it has none."""

    value: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, replicates: Replicates) -> Self | None:
        """Summarise the replicates. None if the figure is undefined for the images as they are."""
        value = replicates[0]
        if np.isnan(value):
            return None
        low, high = map(_rounded, np.nanpercentile(replicates, _INTERVAL_PERCENTILES))
        return cls(_rounded(value), low, high) if low < high else cls(_rounded(value), None, None)

    @property
    def ends(self) -> tuple[float, float]:
        """The interval's ends, or without one the value twice."""
        if self.low is None or self.high is None:
            return self.value, self.value
        return self.low, self.high

    def widened_to(self, low: float, high: float) -> Self:
        """Return this estimate, with an interval that also covers the one given."""
        ends = [*self.ends, _rounded(low), _rounded(high)]
        return replace(self, low=min(ends), high=max(ends))

    def __str__(self) -> str:
        interval = "no interval" if self.low is None else f"{self.low:.2f}-{self.high:.2f}"
        return f"{self.value:.3f} ({interval})"


def bootstrap_weights(image_count: int) -> NDArray[np.float64]:
    """Return how often each resample (a row) draws each image (a column). The first row takes each once.

    `weights @ counts` gives the replicates of a sum over images. One number of images always gets the same weights.
    """
    equal_chances = np.full(image_count, 1 / image_count)
    resamples = np.random.default_rng(0).multinomial(image_count, equal_chances, _RESAMPLES)
    return np.vstack([np.ones(image_count), resamples])


def ratio(part: Replicates, whole: Replicates) -> Replicates:
    """Divide, giving NaN where `whole` is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


class Sums(NamedTuple):
    """The counts of one class, added up over the images of each resample."""

    true_positives: Replicates
    reported: Replicates
    labelled: Replicates

    @property
    def f1(self) -> Replicates:
        """NaN where nothing was reported or labelled."""
        return ratio(2 * self.true_positives, self.reported + self.labelled)

    def estimates(self) -> dict[str, Estimate | None]:
        """Return F1, precision and recall, with intervals widened to Wilson's, which holds for few instances too.

        F1 is 2J / (1 + J), where J is the share of the true positives among all that was reported or labelled.
        """
        right, reported, labelled = self
        estimates = {}
        for name, replicates, trials in (
            ("f1", self.f1, reported + labelled - right),
            ("precision", ratio(right, reported), reported),
            ("recall", ratio(right, labelled), labelled),
        ):
            estimate = Estimate.of(replicates)
            if estimate:
                ends = wilson_interval(right[0], trials[0])
                estimate = estimate.widened_to(*(2 * ends / (1 + ends) if name == "f1" else ends))
            estimates[name] = estimate
        return estimates


def wilson_interval(successes: float, trials: float) -> NDArray[np.float64]:
    """Return the ends of Wilson's 95% interval for a share."""
    z = NORMAL_QUANTILE
    centre = successes + z**2 / 2
    reach = z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    return np.asarray(np.array([centre - reach, centre + reach]) / (trials + z**2))


def _rounded(number: float) -> float:
    return round(float(number), DECIMALS)
