"""What the titles of a table of walks stand for."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import lru_cache

import solution
from solution import READING, Column, InputError
from walking.log import FIX, PLACE

MEASURED = [*READING, "distance", "dx", "dy"]
ALIASES = {  # as public surveys have them; each serves only if the table lacks our own name
    "x": re.compile(r"longitude|ecoord|easting"),  # UJIIndoorLoc's LONGITUDE holds metres; degrees are refused later
    "y": re.compile(r"latitude|ncoord|northing"),
    "floor": re.compile(r"(floor|storey)_?(id|no|nr|num|number|index)?"),
}
DEGREES = re.compile(r"lat|lon|lng|long")  # west and south of Greenwich these look like dBm
MAC = re.compile(r"(?<![0-9a-f])[0-9a-f]{2}([:-])[0-9a-f]{2}(\1[0-9a-f]{2}){4}(?![0-9a-f])|^[0-9a-f]{12}$")
NUMBERED = re.compile(r"wifi_.*|(wap|mac|ap)_?\d+")
NO_STRENGTH = re.compile(r"\W*(in )?([cmk]?m|[mnµ]?s|[mg]hz|deg|rad|[µu]t)\b")  # units of other things that phones log
BAND = re.compile(r"\d[\d.,]*\s*[mg]hz")
BARE_DBM = re.compile(r"[\s_/,]+(in[\s_])?dbm\s*$", re.IGNORECASE)
STRENGTH = re.compile(r"-\d[\d.,]*")
PREFIX = "wifi_"  # of our names for access points


def array_titles(width: int) -> list[str]:
    return [f"{PREFIX}{number}" for number in range(width)]


def access_point(title: str) -> Column:
    """A column that holds an access point, or an `optional` one that may. An address is a name wherever it stands."""
    name, rest = solution.split_title(BARE_DBM.sub(" (dbm)", title))
    address = MAC.search(title.strip("#'\" \t\xa0").lower())
    if not (address or name) or (not address and NO_STRENGTH.match(rest.lstrip("_"))):
        return Column("")
    if address:
        return Column(PREFIX + re.sub("[:-]", "", address[0]))
    certain = bool(NUMBERED.fullmatch(name)) or "dbm" in rest
    if certain and re.search(r"%|percent|\bmw\b", rest):
        raise InputError(f"column {title.strip()!r:.40}: strengths must be in dBm; convert them")
    note = "".join(BAND.findall(rest)) if "dbm" in rest else rest.strip()
    return Column(PREFIX + name.removeprefix(PREFIX) + note, optional=not certain)


@lru_cache(maxsize=8)  # a live position brings the same hundreds of titles with every scan
def parsed_titles(titles: tuple[str, ...], wanted: tuple[str, ...]) -> list[Column]:
    parts = [solution.split_title(title) for title in titles]
    names = [name for name, _ in parts]
    on_trails = set(READING) <= set(names)
    for ours, theirs in ALIASES.items():
        matching = [index for index, name in enumerate(names) if theirs.fullmatch(name)]
        if ours not in names and len(matching) == 1 and not (ours == "floor" and on_trails):
            names[matching[0]] = ours
    plain = [name + ("" if name.endswith("floor") else rest) for name, (_, rest) in zip(names, parts, strict=True)]
    columns = solution.columns_of(plain, wanted, text="track")
    seen: Counter[str] = Counter()
    for index, (title, name) in enumerate(zip(titles, names, strict=True)):
        is_coordinate = any(pattern.fullmatch(name) for pattern in (ALIASES["x"], ALIASES["y"], DEGREES))
        if columns[index].name or is_coordinate or name in PLACE + FIX:
            continue
        column = access_point(title)
        seen[column.name] += 1
        if column.optional and seen[column.name] > 1:  # networks may share a name
            column = column._replace(name=f"{column.name}.{seen[column.name] - 1}")
        if not (column.optional and on_trails):
            columns[index] = column
    return [column._replace(title=title) for column, title in zip(columns, titles, strict=True)]


def log_columns(titles: Sequence[str], wanted: Sequence[str], access_points: Container[str] = ()) -> list[Column]:
    """The `wanted` numbers, the `track`, and what may be access points. Those that training had are certain."""
    if any(map(STRENGTH.fullmatch, titles)):  # a row of the table, in which a 1 names no access point
        return [Column("")] * len(titles)
    return [
        column._replace(optional=False) if column.optional and column.name in access_points else column
        for column in parsed_titles(tuple(titles), tuple(wanted))
    ]


def place_columns(titles: Sequence[str], wanted: Sequence[str] = PLACE) -> list[Column]:
    """The `wanted` ones of x, y and floor, and no others."""
    return [column if column.name in wanted else Column("") for column in log_columns(titles, wanted)]
