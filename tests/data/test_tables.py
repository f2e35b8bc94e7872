"""Tables as people, instruments and spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest

import eqdisc as ed


def lines_of(wave, layout):
    if layout == "long":
        rows = [("time", "x", "u"), *wave.rows()]
    else:
        rows = [("time", *wave.x), *((t, *u) for t, u in zip(wave.t, wave.u, strict=True))]
    return [",".join(map(str, row)) for row in rows]


def each(change):
    return lambda lines: [change(line) for line in lines]


SAVED_AS = {
    "plain": list,
    "semicolons and decimal commas": each(lambda s: s.replace(",", ";").replace(".", ",")),
    "tabs and decimal commas": each(lambda s: s.replace(",", "\t").replace(".", ",")),
    "quoted decimal commas": each(
        lambda s: ",".join(f'"{c.replace(".", ",")}"' for c in s.split(","))
    ),
    "aligned with spaces": each(lambda s: "".join(f"{c:>25}" for c in s.split(","))),
    "spaces after commas": each(lambda s: s.replace(",", ", ")),
    "blank columns at the sides": each(lambda s: f",{s},"),
    "capitals": each(str.upper),
    "typographic minus": each(lambda s: s.replace("-", "−")),
    "title and details": lambda s: ["Run 12, tank B", "Date,2024-01-31", "", *s],
    "commented header": lambda s: ["# 2 runs", "# " + s[0].replace(",", " "), *s[1:]],
    "units row": lambda s: [s[0], ",".join(["s"] + ["m"] * s[0].count(",")), *s[1:]],
    "units in titles": lambda s: [s[0].replace("time", "Time (s)"), *s[1:]],
    "empty rows": lambda s: [*s[:3], "", ",,", *s[3:], ",,"],
    "footer": lambda s: [*s, "", "Exported on day 5"],
    "total": lambda s: [*s, "Total,,12.5"],
    "columns reversed": each(lambda s: ",".join(s.split(",")[::-1])),
    "remarks": lambda s: [s[0] + ",remark", *(line + ",ok" for line in s[1:])],
}


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize("style", SAVED_AS)
def test_styles(wave, tmp_path, layout, style):
    lines = SAVED_AS[style](lines_of(wave, layout))
    (tmp_path / "a.csv").write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    wave.check(tmp_path / "a.csv")


def test_unicode_text_from_a_spreadsheet(wave, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(lines_of(wave, "long")), encoding="utf-16")
    wave.check(tmp_path / "a.txt")


def test_workbooks(wave, tmp_path):
    long = pd.DataFrame(wave.rows(), columns=["Time", "X", "U"])
    wide = pd.DataFrame(wave.u, pd.Index(wave.t, name="t"), wave.x)
    with pd.ExcelWriter(tmp_path / "one.xlsx") as book:
        pd.DataFrame([["Taken in", 2024]]).to_excel(book, sheet_name="notes")
        long.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        (-wide).to_excel(book, sheet_name="v")
        wide.to_excel(book, sheet_name="u")
    wave.check(tmp_path / "one.xlsx")
    wave.check(tmp_path / "two.xlsx")


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_note_beside_a_table_is_no_field(wave, tmp_path, layout):
    long = pd.DataFrame(wave.rows(), columns=list("txu")).set_index("t")
    wide = pd.DataFrame(wave.u, pd.Index(wave.t, name="t"), wave.x)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        (long if layout == "long" else wide).to_excel(book, sheet_name="data")
        book.sheets["data"]["P4"] = "check the probe"
    wave.check(ed.read(tmp_path / "a.xlsx"))


def test_wide_tables_with_other_titles(wave, tmp_path):
    path, table = tmp_path / "a.csv", pd.DataFrame(wave.u, wave.t, wave.x)
    table.to_csv(path)
    with pytest.raises(ed.DataError, match="--axis t=columns, --axis t=rows"):
        wave.read(path)
    wave.check(path, dims="t,x")
    table.T.to_csv(path, index_label="x\\t")
    wave.check(path)
    table.rename(columns="x = {} m".format).to_csv(path, index_label="time")
    wave.check(path)
    table.set_axis([f"gauge{n}" for n in range(9)], axis=1).to_csv(path, index_label="time")
    wave.check(path, axes={"x": list(wave.x)})


def test_tables_without_titles(wave, tmp_path):
    path, ranges = tmp_path / "a.dat", {"t": "0:1.25", "x": "-1:1"}
    np.savetxt(path, wave.rows())
    wave.check(path, axes={"t": 1, "x": 2})
    np.savetxt(path, np.column_stack([wave.t, wave.u]))
    wave.check(path, axes={"t": 1, "x": "-1:1"})
    pd.DataFrame(wave.u).to_csv(path, index=False)
    wave.check(path, axes=ranges, dims="t,x")


@pytest.mark.parametrize("separator", [",", " "])
def test_missing_rows_and_columns_of_a_matrix_keep_their_room(wave, tmp_path, separator):
    u = wave.u.copy()
    u[[0, 3]] = u[:, [0, -1]] = np.nan
    np.savetxt(tmp_path / "a.txt", u, delimiter=separator)
    grid = wave.read(tmp_path / "a.txt", axes={"t": "0:1", "x": "0:1"}, dims="t,x")
    np.testing.assert_allclose(grid.block(), u, atol=1e-15)


def test_thousands_and_dates(wave, tmp_path):
    rows = [f"2024-01-31 10:00:0{t};{x};{t},5" for t in range(3) for x in ("500", "1.000", "1.500")]
    (tmp_path / "a.csv").write_text("\n".join(["time;x;u", *rows]))
    grid = wave.read(tmp_path / "a.csv")
    assert [axis.tolist() for axis in grid.axes] == [[0, 1, 2], [500, 1000, 1500]]
    assert grid.block()[:, 0].tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: [*s[:4], "0.0,-0.25,about 3", *s[5:]], "Line 5 has 'about 3' in the column u"),
        (lambda s: [*s[:4], "0.0,-0.25,3,5", *s[5:]], "Line 5 has 4 cells"),
        (lambda s: [*s[:-1], "1.25,1"], "truncated"),
        (
            lambda s: [c.replace(",", " ") for c in [*s[:4], "0.0,3.5", *s[5:]]],
            "Line 5 has 2 cells",
        ),
        (lambda s: s[:1], "no rows of numbers"),
        (
            lambda s: ["t;x;u", "1;1;1.250", "1;2;3", "2;1;4", "2;2;5"],
            "1.250 could be 1.25 or 1250",
        ),
        (lambda s: ["t,1,two 2,3,4", "0,1,2,3,4", "1,2,3,4,6"], "title 'two 2' of column 3"),
    ],
)
def test_doubtful_tables_are_refused(wave, tmp_path, change, cause):
    (tmp_path / "a.csv").write_text("\n".join(change(lines_of(wave, "long"))))
    with pytest.raises(ed.DataError, match=cause):
        wave.read(tmp_path / "a.csv")


@pytest.mark.parametrize("cells", [[np.nan] * 54, [*range(53), "see note"]])
def test_a_spoilt_column_is_not_replaced_by_its_neighbour(wave, cells):
    table = pd.DataFrame(wave.rows(), columns=list("txv")).assign(u=cells)
    with pytest.raises(ed.DataError, match=r"column u|of u is missing"):
        wave.read(ed.read(table))


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%Y/%m/%d"])
def test_dates_are_read_if_they_show_the_month(wave, form):
    def table(start):
        days = pd.date_range(start, periods=6).strftime(form)
        return pd.DataFrame(wave.u, pd.Index(days, name="date"), wave.x)

    assert wave.read(table("2024-03-10")).axes[0].tolist() == [86400 * n for n in range(6)]
    if form[:5] in ("%d.%m", "%m/%d"):
        with pytest.raises(ed.DataError, match="a date like 2024-01-31"):
            wave.read(table("2024-03-01"))
