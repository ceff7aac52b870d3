import os
import re
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from helpers import ROOT, python
from spades_app import without_training


@pytest.mark.slow
def test_the_wheel_is_whole_and_works_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    for package in (
        ROOT / "spades_env",
        ROOT / "agents" / "spades_agents",
        ROOT / "train" / "spades_train",
        ROOT / "app" / "spades_app",
    ):
        files = [file.relative_to(package.parent) for file in package.rglob("*.*") if "__pycache__" not in file.parts]
        assert [file for file in files if not (site / file).is_file()] == []
    # Playing would compile everything again, since the cache goes by a file's path.
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-m", "spades_train", "export", "hard", **options).startswith(str(site))


def test_an_install_without_training_lacks_only_torch_and_tensorboard(capsys):
    """`make lowest` installs such a list, and plays on it."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = set(map(Requirement, project["dependencies"] + project["optional-dependencies"]["play"]))
    without_training.main(["play"])
    listed = set(map(Requirement, capsys.readouterr().out.splitlines()))
    assert listed < declared
    assert {requirement.name for requirement in declared - listed} == {"torch", "tensorboard"}

    with pytest.raises(SystemExit, match="2"):
        without_training.main(["sb3"])
    assert "'sb3' is not an extra that works without torch" in capsys.readouterr().err


def test_the_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if heading:
                assert f"# {heading.replace('-', ' ')}\n" in target.read_text().lower().replace("-", " ")
