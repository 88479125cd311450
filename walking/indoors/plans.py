"""Floor plans: where one can walk."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import shapely  # the `indoor` extra

from solution import Array, InputError

CORNER_BEND = 0.5  # metres that a wall must stray from a straight line to have a corner


class Plan(NamedTuple):
    corridors: Any  # a shapely area, in metres
    walls: list[Array]  # positions along each outline
    corners: Array


def plan_of(corridors: Any) -> Plan:
    walls = [shapely.get_coordinates(ring) @ [1j, 1] for ring in shapely.get_rings(shapely.get_parts(corridors))]
    if not walls:
        raise InputError("no usable floor plan (it has no corridors)")
    return Plan(corridors, walls, shapely.get_coordinates(corridors.simplify(CORNER_BEND)) @ [1j, 1])


def read_plan(folder: Path) -> Plan:
    """The floor's outline less its shops. The outline's bounding box maps onto the floor's width and height."""
    if not (folder / "geojson_map.json").exists():
        raise InputError("no usable floor plan (geojson_map.json is missing)")
    try:
        size = json.loads((folder / "floor_info.json").read_bytes())["map_info"]
        features = json.loads((folder / "geojson_map.json").read_bytes())["features"]
        areas = [shapely.geometry.shape(feature["geometry"]) for feature in features if feature["geometry"]]
        low, high = np.reshape(areas[0].bounds, (2, 2))
        if not (high > low).all():
            raise ValueError("its outline is empty")
        scale = np.array([size["width"], size["height"]], float) / (high - low)
        outline, *shops = shapely.make_valid(shapely.transform(areas, lambda points: (points - low) * scale))
        corridors = outline.difference(shapely.union_all(shops)).buffer(0)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(f"no usable floor plan ({error})") from None
    return plan_of(corridors)
