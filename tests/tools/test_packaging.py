import json
import os
import re
import zipfile

import pytest

from helpers import ROOT, python


@pytest.mark.slow
def test_the_wheel_trains_and_plays_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    assert (site / "spades_agents/table/static/index.html").is_file()
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    python("-m", "spades_train", "train", "--updates", 1, **options)
    match = json.loads(python("-m", "spades_train", "arena", "hard", "runs/run-1", "--games", 20, "--json", **options))
    assert match["sources"]["hard"].startswith(str(site))
    assert match["win_rate"] > 0.8


def test_the_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if heading:
                assert f"# {heading.replace('-', ' ')}\n" in target.read_text().lower().replace("-", " ")
