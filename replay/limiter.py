"""Holds sampling and inserting to a fixed ratio."""

from dataclasses import dataclass


@dataclass
class RateLimiter:
    """With slack >= 0, sampling or inserting is always allowed, so it cannot deadlock."""

    samples_per_insert: float
    warm_up: int
    slack: float
    inserted: int = 0
    sampled: int = 0

    @property
    def debt(self) -> float:
        """The samples that the inserts so far have paid for, less those taken."""
        return self.samples_per_insert * (self.inserted - self.warm_up) - self.sampled

    @property
    def may_sample(self) -> bool:
        return self.debt > 0

    @property
    def may_insert(self) -> bool:
        return self.debt <= self.slack

    @property
    def measured_ratio(self) -> float | None:
        paid = self.inserted - self.warm_up
        return self.sampled / paid if paid > 0 else None
