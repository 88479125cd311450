"""What the search needs to know of trails, or of a building."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from solution import Array
from walking.log import Log
from walking.search.decoder import Emission
from walking.search.moves import Moves
from walking.search.stations import News, Stations
from walking.search.transitions import Transitions


class Route(NamedTuple):
    """The walks of a log, one after another, as they are decoded."""

    stations: Stations
    moves: Moves  # to each station
    elsewhere: Array  # whether its readings show a jump
    path: Array  # for each row, the sum of the offsets so far
    walks: list[Array]  # the stations of each

    def unmoved(self) -> Route:
        return self._replace(moves=self.moves.blank())


class Evidence(NamedTuple):
    """What the readings along a route say. The other fields are as in `Walk`."""

    emissions: Iterator[Emission]  # for one station after another
    facings: Sequence[Array] = ()  # the compass at each station as a unit vector, for each way to read it
    biases: Array = np.ones(1)
    bias_kept: float = 1.0
    lone_hedge: float = 0.0  # for a walk of one station


class Ground(Protocol):
    transitions: Transitions
    self_locating: float  # metres of measured moves that need no help from the rest of their walk

    def heard(self, test: Log) -> tuple[Log, News]:
        """The rows with only what is new in their readings, and which rows have any."""

    def evidence(self, heard: Log, route: Route) -> Evidence:
        """For the rows that `heard` gave."""
