"""Every `python` and `bash` block in the README and the manual runs, a page at a time."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(python|bash)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(p.read_text())
]
RUNNER = """
import json, subprocess, sys, textwrap
namespace = {"__name__": "__main__"}
for language, code in json.load(sys.stdin):
    code = textwrap.dedent(code)
    if language == "python":
        exec(code, namespace)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
"""


def run(command, folder, **options):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path):
    blocks = [(language, code) for _, language, code in BLOCK.findall(page.read_text())]
    run([sys.executable, "-c", RUNNER], tmp_path, input=json.dumps(blocks))


def test_the_manual_builds(tmp_path):
    run(["mkdocs", "build", "--strict", "--site-dir", tmp_path], ROOT)
