import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp
import xarray as xr
from click.testing import CliRunner
from matplotlib.figure import Figure

import eqdisc as ed
from eqdisc.cli.main import main
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.verdict import judge
from eqdisc.report import typeset

SCRIPT, BOLD, DOLLARS = "<script>alert(1)</script>", "[bold]x", r"_$\nothing$"


def soliton(name="u"):
    t, x = np.linspace(0, 3, 41), np.linspace(-16, 22, 120)
    u = 1.5 / np.cosh((x - 2 * t[:, None]) / 2) ** 2
    return ed.add_noise(xr.Dataset({name: (("t", "x"), u)}, {"t": t, "x": x}), 0.02)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def text_of(page):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", "", page, flags=re.DOTALL))


def figures_of(page):
    found = re.findall(r"svg\+xml;base64,([^\"]+)", page)
    return [ElementTree.fromstring(base64.b64decode(image)) for image in found]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One soliton, identified with a report."""
    folder = tmp_path_factory.mktemp("report")
    ed.write(soliton(), folder / "u.nc")
    outputs = ["--json", folder / "fit.json", "--report", folder / "page.html"]
    result = run("identify", folder / "u.nc", "--library", "kdv_bbm", "--method", "weak", *outputs)
    assert result.exit_code == 0, result.output
    assert "Both follow the data" in result.stdout
    return folder


@pytest.fixture(scope="module")
def fit(folder):
    return ed.Fit.load(folder / "fit.json")


@pytest.fixture(scope="module")
def odd_page(tmp_path_factory):
    """A page whose file, field and models have names that look like markup."""
    t, x, a, b = sp.symbols("t x a b")
    u = sp.Function(SCRIPT)(t, x)
    models = {SCRIPT: {a: 2, b: 1}, BOLD: {a: 1, b: 1}, DOLLARS: {a: 2, b: 0.5}}
    library = ed.Library(
        u.diff(t) + u.diff(x) + a * u * u.diff(x) + b * u.diff(x, 3), models=models
    )
    folder = tmp_path_factory.mktemp("odd")
    source = folder / f"<img src=x>{BOLD}.nc"
    ed.write(soliton(), source)
    fit = ed.identify(source, library, method="weak")
    assert all(name in str(fit) for name in models)
    ed.write_report(fit, folder / "page.html", source)
    return folder / "page.html"


def test_the_page_leads_with_the_verdict_and_has_each_part(folder):
    page = (folder / "page.html").read_text()
    body = text_of(page[page.index("<body>") :])
    assert body.split()[0] == "Degenerate"
    assert body.count("not determined") == 3
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "Equation",
        "Coefficients",
        "Named models",
        "How firmly the data fix the coefficients",
        "Check by prediction",
        "Data, fit and residual",
        "Conserved quantities",
        "What to measure next",
        "The run",
    ]
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="(.*?)"', page))


def test_a_saved_fit_gives_the_same_page_without_its_data(folder):
    assert run("report", folder / "fit.json", "-o", folder / "again.html").exit_code == 0
    assert (folder / "again.html").read_text() == (folder / "page.html").read_text()


def test_a_bare_fit_shows_its_valley_and_asks_for_data(fit, tmp_path):
    ed.write_report(replace(fit, evidence={}), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "The valley in lambda1 and lambda2" in page
    assert "eqdisc report fit.json DATA" in page


def test_a_failed_fit_has_a_page_without_numbers(fit, tmp_path):
    stage = judge(fit.library, Estimate.failure(3, "The network missed the data."), None)
    ed.write_report(ed.Fit(fit.library, {"pinn": stage}, {}), tmp_path / "page.html")
    text = text_of((tmp_path / "page.html").read_text())
    assert "The fit failed" in text and "±" not in text


def test_names_stay_text(odd_page):
    page = odd_page.read_text()
    assert "<script" not in page and "<img src=x" not in page
    for name in (SCRIPT, BOLD, DOLLARS, f"<img src=x>{BOLD}.nc"):
        assert name in text_of(page)
    labels = {text for figure in figures_of(page) for text in figure.itertext()}
    assert {SCRIPT, BOLD, DOLLARS} <= labels


def test_a_browser_loads_the_page_offline_and_without_error(odd_page, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    off = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--headless", "--no-first-run", "--enable-logging=stderr", "--dump-dom"]
    flags += [f"--disable-{feature}" for feature in off]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path}", f"--log-net-log={tmp_path / 'net.json'}"]
    shown = subprocess.run(
        [browser, *flags, odd_page.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "Check by prediction" in shown.stdout and "<script" not in shown.stdout
    # The page's policy forbids every request, and the console would show one that it stopped.
    assert "default-src 'none'" in shown.stdout
    assert "CONSOLE" not in shown.stderr
    events = json.loads((tmp_path / "net.json").read_text())["events"]
    initiators = {event.get("params", {}).get("initiator") for event in events}
    assert initiators <= {None, "not an origin"}


def test_a_report_that_fails_loses_nothing(folder, tmp_path, monkeypatch):
    def broken(*_):
        raise ValueError("no luck")

    monkeypatch.setattr("eqdisc.analysis.examination.examined", broken)
    outputs = ["--json", tmp_path / "fit.json", "--report", tmp_path / "page.html"]
    result = run("identify", folder / "u.nc", "--library", "kdv_bbm", "--method", "weak", *outputs)
    assert result.exit_code == 1
    assert "Verdict: degenerate" in result.stdout and "no luck" in result.stderr
    assert ed.Fit.load(tmp_path / "fit.json").verdict == "degenerate"


def test_bad_requests_are_refused(folder, tmp_path):
    stored = json.loads((folder / "fit.json").read_text())
    stored["evidence"]["views"] = [{"field": "u"}]
    (tmp_path / "bad.json").write_text(json.dumps(stored))
    identify = ["identify", folder / "u.nc", "--library", "kdv_bbm"]
    for arguments, message in [
        (["report", tmp_path / "bad.json", "-o", tmp_path / "page.html"], "damaged"),
        (["report", folder / "fit.json", "-o", folder / "fit.json"], "one of the inputs"),
        ([*identify, "--report", tmp_path / "none" / "page.html"], "create the folder"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, message in result.output) == (2, True), result.output


def test_figures_draw_on_the_given_axes_without_pyplot(fit):
    for plot in (ed.plot_profile, ed.plot_field, ed.plot_prediction, ed.plot_conservation):
        ax = Figure().add_subplot()
        assert plot(fit, ax=ax) is ax and ax.has_data()
    l1, l2 = ed.plot_valley(fit).lines[0].get_data()
    np.testing.assert_allclose(l2 - 2 * l1, 1, atol=0.01)
    assert ed.plot_valley(ed.profile(fit, ["lambda0", "lambda2"])).get_xlabel() == "λ₀"
    for plot in (ed.plot_screen, ed.plot_training):
        with pytest.raises(ed.InputError):
            plot(fit)
    probe = "import sys, eqdisc.report.page; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_a_screened_pinn_fit_shows_its_path_training_and_network(tmp_path):
    fit = ed.identify(soliton(), "u_t + u_x + a*u*u_x + b*u_xxx + d*u", method="weak", screen=True)
    t, x = np.random.default_rng(0).random((2, 50)).tolist()
    preview = {"u": {"points": {"t": t, "x": x}, "data": t, "fit": x}}
    pinn = replace(fit.stage, details={"history": [1, 0.01], "preview": preview})
    both = ed.examine(replace(fit, stages=fit.stages | {"pinn": pinn}))
    assert ed.plot_training(both).lines[0].get_ydata().tolist() == [1, 0.1]
    residual = ed.plot_field(both, "residual").collections[0].get_array()
    np.testing.assert_allclose(residual, np.subtract(t, x), atol=1e-4)
    ed.write_report(both, tmp_path / "page.html")
    text = text_of((tmp_path / "page.html").read_text())
    assert "It kept 2 of 3 terms" in text and "Each stage's own numbers" in text


def test_slices_pass_through_the_peak():
    t, x = np.linspace(0, 1, 12), np.linspace(-8, 8, 24)
    grid = xr.Dataset(coords={"t": t, "x": x, "y": x, "z": x})
    width = 2 + 2 * grid.t
    u = np.exp(-(grid.x**2 + (grid.y - x[14]) ** 2 + (grid.z - x[9]) ** 2) / width) / width**1.5
    data = u.transpose(*"txyz").to_dataset(name="u")
    views = ed.examine(ed.identify(data, "u_t = D*lap(u)", method="weak"), data).evidence["views"]
    assert [view["at"] for view in views] == [{"t": 1, "z": x[9]}, {"t": 1, "y": x[14]}]
    np.testing.assert_allclose(views[0]["data"], data.u[-1, :, :, 9], rtol=1e-3)


def test_typesetting():
    library = ed.Library("f_X = nu*lap(f) + k2*f^2*f_tau", coords="X,tau", time="X")
    shown = typeset.formula("f_X - 3.1e-07*lap(f) + k2*f**2*f_tautau", library)
    assert re.sub(r"</?i>|\s", "", shown) == (
        "f<sub>X</sub>−3.1×10<sup>−7</sup>∇<sup>2</sup>f+k<sub>2</sub>f<sup>2</sup>f<sub>ττ</sub>"
    )
