"""Both tails of the chi-square distribution on an even number of degrees of freedom, as logarithms.

On 2N degrees, the upper tail at 2m is the chance that a Poisson count of mean m is below N. Logarithms keep long
mail from underflowing, and keep tails apart that would both round to 0 or to 1.
"""

import itertools
import math

_NEGLIGIBLE = 1e-15


def log_tails(statistic: float, halved_freedom: int) -> tuple[float, float]:
    """The logarithms of the chances of a smaller and of a larger statistic."""
    mean = statistic / 2
    if mean <= 0:
        return -math.inf, 0.0
    # Sum the smaller tail, outward from its largest term and in units of that term. A few dozen terms are enough.
    is_upper = mean >= halved_freedom
    first = halved_freedom - 1 if is_upper else halved_freedom
    total = term = 1.0
    for count in range(first, 0, -1) if is_upper else itertools.count(first + 1):
        term *= count / mean if is_upper else mean / count
        if term < _NEGLIGIBLE:
            break
        total += term
    smaller = first * math.log(mean) - mean - math.lgamma(first + 1) + math.log(total)
    larger = math.log1p(-math.exp(smaller))
    return (larger, smaller) if is_upper else (smaller, larger)
