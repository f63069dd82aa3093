"""Measured rates with exact confidence intervals."""

from dataclasses import dataclass

from behavioral.errors import InputError


def binomial_interval(count: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """The Clopper-Pearson interval of a probability seen `count` times in `trials`."""
    from scipy.special import betaincinv

    if not 0 <= count <= trials:
        raise InputError(f"count must lie between 0 and {trials} trials, but got {count}")
    tail = (1 - confidence) / 2
    low = betaincinv(count, trials - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, trials - count, 1 - tail) if count < trials else 1.0
    return float(low), float(high)


def poisson_interval(count: int, exposure: float, confidence: float = 0.95) -> tuple[float, float]:
    """The Garwood interval of a rate seen `count` times in `exposure` (hours, for example)."""
    from scipy.special import gammaincinv

    tail = (1 - confidence) / 2
    low = gammaincinv(count, tail) if count else 0.0
    return float(low / exposure), float(gammaincinv(count + 1, 1 - tail) / exposure)


@dataclass(frozen=True)
class Proportion:
    """`count` out of `trials`; prints with its 95% interval."""

    count: int
    trials: int

    @property
    def value(self) -> float:
        return self.count / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        return binomial_interval(self.count, self.trials)

    def as_dict(self) -> dict[str, object]:
        return {
            "value": self.value,
            "count": self.count,
            "trials": self.trials,
            "interval_95": self.interval,
        }

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.2%} ({self.count}/{self.trials}; 95% CI {low:.2%} to {high:.2%})"
