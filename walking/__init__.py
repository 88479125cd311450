"""Locate whole walks: a hiker who calls more than once, or a phone that scans Wi-Fi indoors.

The method is a hidden Markov model, whose hidden state is the waypoint that the walker is at.

walk        the rows that share a `track`, in file order
station     a row that is decoded; the rows between two stations follow from those
waypoint    a place where a walker may be: a complex position, as in solution.py, and a floor
ground      what knows the waypoints and the readings expected there: trails, or a building
emission    how much likelier a row's reading is at each waypoint than at a random one
fix         a position that a row brings along, with its radius
move        what a row says of the way from the last: an offset, a distance, or nothing
transition  the chance of each next waypoint, given the last and the move
hypothesis  one guess at what holds for a whole walk but is not known, such as its pace

Read log.py and locator.py first, then search/, then mountains/ or indoors/.

Searching whole trajectories over known and generated waypoints is the idea of Are Haartveit,
Dmitry Gordeev and Tom Van de Wiele, who won Kaggle's Indoor Location & Navigation with it.
"""

from walking.locator import WalkLocator
from walking.phones.folders import read_trace
from walking.phones.kaggle import Folder
from walking.scoring import misses
from walking.validation import cross_validate

__all__ = ["Folder", "WalkLocator", "cross_validate", "misses", "read_trace"]
