"""Which way on the map a compass reading points.

The learned map compares doubled angles, so it knows the compass's zero only up to a half turn: a mirrored x
and a mirrored y look alike to it. A walk's way of travel tells them apart.
"""

import numpy as np
import pandas as pd

from solution import CLEAR, Array, positions_of
from walking.log import previous_rows

AS_STATED = (1, 0.0)  # clockwise from north


def facing(degrees: Array, sign: int, zero: float) -> Array:
    """As unit vectors."""
    return np.exp(1j * (sign * np.radians(degrees) + zero))


def conventions(train: pd.DataFrame, learned: tuple[int, float]) -> list[tuple[int, float]]:
    """Those that the compass may follow: the map's own, that turned by half, or both if no recording shows which."""
    if learned == AS_STATED:
        return [learned]
    sign, zero = learned
    position, previous = positions_of(train), previous_rows(train)
    travel = np.exp(1j * np.angle(position - position[previous]))
    ahead = (facing(train["direction"].to_numpy(), sign, zero) * travel.conj()).real[previous >= 0]
    shown = np.nansum(ahead) / np.sqrt(len(ahead) + 1)
    turned = (sign, zero + np.pi)
    if abs(shown) < CLEAR:
        return [learned, turned]
    return [learned if shown > 0 else turned]
