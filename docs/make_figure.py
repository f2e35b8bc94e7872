"""Draw the README's figure: python docs/make_figure.py"""

import io
import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

import eqdisc as ed

zk = ed.load_library("zk_rlw").model("ZK")
experiments = {
    "One vortex: a valley": ed.traveling_wave(zk, speed=2),
    "Two vortices: a point": ed.simulate(zk, "two-vortices", tolerance=1e-5),
}

figure = Figure((7.2, 3.1), layout="constrained")
for ax, (title, clean) in zip(figure.subplots(1, 2), experiments.items(), strict=True):
    data = ed.add_noise(clean, 0.1)
    fit = ed.examine(ed.identify(data, "zk_rlw", method="weak"), data)
    ed.plot_valley(fit, ax).set_title(title)

text = io.StringIO()
with matplotlib.rc_context({"svg.hashsalt": "eqdisc"}):
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
# Two decimals place a point well enough, and halve the file.
paths = re.sub(r"(?m)^[MLQC] .*", lambda m: re.sub(r"(\.\d\d)\d+", r"\1", m[0]), text.getvalue())
Path(__file__).with_name("valley.svg").write_text(paths, encoding="utf-8")
