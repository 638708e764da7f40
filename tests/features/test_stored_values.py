import pandas as pd
import pytest

from emotorch.functional import path_pitch
from tests.features import stored_values


def moved_columns(case, folder):
    stored = pd.read_csv(stored_values.STORED, index_col=["case", "column"]).value[case]
    measured = stored_values.measure(case, folder)[stored.index]  # a set may grow, but it may lose no column
    return stored.index[~((measured - stored).abs() <= 1e-5 * stored.abs() + 1e-6)].tolist()


@pytest.mark.parametrize("case", stored_values.CASES)
def test_no_value_moves_without_a_new_front_end_version(case, tmp_path):
    assert moved_columns(case, tmp_path) == [], "raise VERSION, say how older models go on, and store the new values"


def test_a_small_change_to_a_tracker_is_noticed(tmp_path, monkeypatch):
    low_band = path_pitch._low_band
    monkeypatch.setattr(path_pitch, "_low_band", lambda hz: low_band(1.05 * hz))
    assert "pitch_std_hz" in moved_columns("utterance59", tmp_path)
