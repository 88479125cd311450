"""Square pixels over a site, for look-ups that must be quick."""

from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt
lazy import shapely

from solution import Array

PIXEL = 0.5  # metres, on any floor under MOST_PIXELS across
MOST_PIXELS = 1500
MARGIN = 20  # metres around the known waypoints that are open to walkers, if there is no plan


class Raster:
    """An image is a flat array, row by row from the south; several floors' images follow one another."""

    def __init__(self, covered: Array) -> None:
        self.origin = covered.real.min() - MARGIN + 1j * (covered.imag.min() - MARGIN)
        spans = np.array([np.ptp(covered.real), np.ptp(covered.imag)]) + 2 * MARGIN
        self.size = max(PIXEL, spans.max() / MOST_PIXELS)
        self.rows, self.columns = (int(count) + 2 for count in spans / self.size)

    def centres(self) -> Array:
        return self.origin + self.size * (np.arange(self.rows)[:, None] + 1j * np.arange(self.columns))

    def index(self, position: Array, image: Array | int = 0) -> Array:
        scaled = (position - self.origin) / self.size + (0.5 + 0.5j)
        row = np.clip(scaled.real, 0, self.rows - 1).astype(int)
        column = np.clip(scaled.imag, 0, self.columns - 1).astype(int)
        return (image * self.rows + row) * self.columns + column

    def step(self, shift: complex) -> int:
        """What moving by `shift` adds to an index."""
        return round(shift.real / self.size) * self.columns + round(shift.imag / self.size)

    def territories(self, position: Array, image: Array, images: int) -> Array:
        """For each pixel of so many images, the index of the nearest position in the same image."""
        marks = np.full(images * self.rows * self.columns, -1, np.int32)
        marks[self.index(position, image)] = np.arange(len(position))
        return np.ravel(
            [
                marked[tuple(distance_transform_edt(marked < 0, return_distances=False, return_indices=True))]
                for marked in marks.reshape(images, self.rows, self.columns)
            ]
        )

    def clearance(self, corridors: Any) -> Array:
        """Each pixel's distance to the nearest wall of a shapely area, negative outside it."""
        centres = self.centres()
        inside = shapely.contains_xy(corridors, centres.imag, centres.real)
        depth = np.where(inside, distance_transform_edt(inside) - 0.5, 0.5 - distance_transform_edt(~inside))
        return self.size * depth.ravel()

    def clearance_around(self, known: Array) -> Array:
        """The same, for walls that stand MARGIN from the known places."""
        unvisited = np.ones(self.rows * self.columns, bool)
        unvisited[self.index(known)] = False
        return MARGIN - self.size * distance_transform_edt(unvisited.reshape(self.rows, self.columns)).ravel()
