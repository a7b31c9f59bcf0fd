"""Features as bytes, which networks read as 0 to 1."""

import numba

ON = 255


@numba.njit(cache=True, inline="always")
def squash(amount: float, half_at: float) -> int:
    """Any amount from 0 up, as a byte that is half full at `half_at`."""
    return int(ON * amount / (amount + half_at))
