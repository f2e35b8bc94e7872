"""What spreadsheets do to a tidy table."""

import numpy as np
import pandas as pd
import pytest

import eqdisc as ed

U = np.arange(12.0).reshape(4, 3) + 2


def table(times):
    index = pd.MultiIndex.from_product([times, [0, 0.5, 1]], names=["t", "x"])
    return pd.DataFrame({"u": U.ravel()}, index)


def field(path):
    return ed.read(path).experiments[0].fields["u"]


@pytest.mark.parametrize(
    ("times", "hours"),
    [
        (["22:00:00", "23:00:00", "00:00:00", "01:00:00"], [22, 23, 24, 25]),
        (["01:00:00", "00:00:00", "23:00:00", "22:00:00"], [25, 24, 23, 22]),
        (["00:00:00", "01:00:00", "02:00:00", "20:00:00"], [0, 1, 2, 20]),
    ],
)
def test_clock_times_go_on_past_midnight(tmp_path, times, hours):
    table(times).to_csv(tmp_path / "night.csv")
    grid = field(tmp_path / "night.csv")
    assert (grid.axes[0] / 3600).tolist() == sorted(hours)
    assert np.array_equal(grid.block(), U[np.argsort(hours)])


def test_merged_cells_count_in_each_of_their_rows(tmp_path):
    table([0, 1, 2, 3]).to_excel(tmp_path / "merged.xlsx")
    assert np.array_equal(field(tmp_path / "merged.xlsx").block(), U)


def test_true_among_numbers_is_reported(tmp_path):
    frame = table([0, 1, 2, 3]).reset_index().astype(object)
    frame.loc[7, "u"] = True
    frame.to_excel(tmp_path / "true.xlsx", index=False)
    with pytest.raises(ed.DataError, match="Row 9 has 'True'"):
        field(tmp_path / "true.xlsx")
