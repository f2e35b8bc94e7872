"""What every section uses: measured processes, rows that may fail, input files and targets."""

import os
import shutil
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from tables import row

from speed.problems import write_input
from speed.processes import EQDISC, job_command, measure

TIMES = ("Call", "Script", "Command", "MB, script / command")
"""The columns that `times` fills."""


class Unavailable(Exception):
    """A row needs something that is not installed."""


@dataclass
class Bench:
    folder: Path
    cpu: bool
    only: str
    limit: float
    timeout: float
    targets: list = field(default_factory=list)
    failures: int = 0

    def __post_init__(self):
        self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, command, racing=False, **options):
        limit = self.limit if racing else self.timeout
        settings = {"cpu": self.cpu, "limit": limit, "racing": racing, "folder": self.folder}
        return measure(command, **settings, **options)

    def job(self, function, *args, racing=False):
        return self.run(job_command(function, *args), racing)

    def command(self, *args, **options):
        return self.run([EQDISC, *args], **options)

    def row(self, label, cells, *args):
        """Print the row that cells(self, *args) gives, or the reason why there is none."""
        if self.only not in label:
            return
        try:
            row(label, *cells(self, *args))
        except Unavailable as reason:
            row(label, f"left out: {reason}")
        except Exception as error:
            self.failures += 1
            row(label, f"FAILED: {error}".replace("|", "/"))

    def target(self, text, measured, met):
        self.targets.append((text, measured, "yes" if met else "**no**"))

    def input(self, name, size, suffix=".h5", noise=0.01):
        """A problem's data in a file, which is kept for later runs."""
        path = self.folder / f"{name.split(',')[0]}-{size}-{noise}{suffix}"
        if not path.exists():
            self.job(write_input, name, size, noise, path)
        return path

    def scratch(self, name):
        """A path at which nothing lies."""
        path = self.folder / name
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        return path


def public(path):
    if "EQDISC_DATA" not in os.environ:
        raise Unavailable("needs EQDISC_DATA")
    return Path(os.environ["EQDISC_DATA"], path).resolve()


def number(value):
    """Two or three digits, without an exponent."""
    return f"{value:.{0 if value >= 20 else 1 if value >= 2 else 2 if value >= 0.1 else 3}f}"


def laps(script):
    return [event for event in script.events if hasattr(event, "lap")]


def call_seconds(script):
    """The quickest repeat of a job's timed call."""
    return min(b.seconds - a.seconds for a, b in pairwise(laps(script)))


def times(script=None, command=None):
    """The cells under TIMES, from a job that used `timed` and from the command line's run."""
    first, *repeats = laps(script) if script else [None]
    return (
        number(call_seconds(script)) if repeats else "",
        *(number(run.seconds) if run else "" for run in (first, command)),
        " / ".join(f"{run.megabytes:.0f}" if run else "-" for run in (first, command)),
    )
