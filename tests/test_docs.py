"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "samples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def _commands(page):
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[2:] for line in lines if line.startswith("$ opgap ")]


def _name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if _commands(page)], ids=_name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    folder = tmp_path / "my 性能 profiles"
    for name in ("samples", "schema"):
        shutil.copytree(ROOT / name, folder / name)
    for command in _commands(page):
        words = [
            str(found) for word in command for found in (sorted(folder.glob(word)) if "*" in word else []) or [word]
        ]
        done = subprocess.run([sys.executable, "-m", "opgap", *words], cwd=folder, capture_output=True, timeout=300)
        assert done.returncode == 0, (command, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=_name)
def test_the_links_of_a_page_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
