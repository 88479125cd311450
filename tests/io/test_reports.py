"""What walks.py says."""

from conftest import ASKED, LINE, SCANS, WALK


def test_odd_readings_get_the_notes_of_single_readings(walk):
    err = walk(LINE, WALK + "a,9000,90,10\n,,,\na,,90,10\na,20,90,1e5\n").err
    assert all(note in err for note in ("far outside", "skipped as empty", "with a blank"))
    assert "without a known access point" in walk(SCANS, "track," + ASKED.replace("\n", "\n1,") + ",,\n").err
