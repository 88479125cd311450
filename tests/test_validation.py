"""Cross-validation of walks and scans."""

import re
from pathlib import Path

import pandas as pd

import simulate
from walking import WalkLocator, cross_validate


def test_cv_holds_out_whole_tracks(walk, indoor, monkeypatch):
    sizes, fit = set(), WalkLocator.fit
    monkeypatch.setattr(
        WalkLocator, "fit", lambda self, log: sizes.update(log.rows.groupby("track").size()) or fit(self, log)
    )
    report = walk(indoor[0][:72], None, "--cv", "--plot", "cv.png").out
    alone, alone_error, whole, _ = map(float, re.findall(r"([\d.]+) m\b", report))
    assert sizes == {8} and "9 tracks" in report and whole < alone and alone_error > 0.1
    assert Path("cv.png").exists()


def test_cv_without_tracks_holds_out_whole_places(walk):
    table = simulate.simulate_survey(0, 10)
    errors = cross_validate(pd.concat([table] * 3))
    assert len(errors) == 10 and errors["each reading alone"].min() > 1
    assert "of rows on the right floor" in walk(table, None, "--cv").out
