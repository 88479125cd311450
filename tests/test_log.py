"""Rows and their scans."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from walking.log import Log, Scans, previous_rows


def test_scans_stay_with_their_rows_and_lie_between_them():
    dbm = csr_array(np.array([[-40.0], [-50], [-60]]))
    scans = Scans(dbm, None, pd.Index(["a"]), row=np.array([0, 2, 2]), lead=np.array([0, -0.25, 0]))
    later = Log(pd.DataFrame({"track": list("abb")}), scans).take(np.array([False, True, True]))
    assert later.scans.dbm.data.tolist() == [-50, -60]
    assert later.scans.along(np.array([0, 8j])) == pytest.approx([6j, 8j])


def test_walks_may_interleave():
    assert previous_rows(pd.DataFrame({"track": list("abab")})).tolist() == [-1, -1, 0, 1]
