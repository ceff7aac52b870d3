"""Prints each dependency in pyproject.toml, those of the extras too, pinned to its lower bound."""

import re
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"


def lower_bounds() -> dict[str, str]:
    project = tomllib.loads(PYPROJECT.read_text("utf-8"))["project"]
    requirements = list(project["dependencies"])
    for extra in project["optional-dependencies"].values():
        requirements += extra

    bounds = {}
    for requirement in requirements:
        if requirement.startswith(project["name"]):
            continue
        bounded = re.fullmatch(r"([\w-]+)>=([\d.]+)(,<[\d.]+)?", requirement)
        if bounded is None:
            raise SystemExit(f"{requirement} has no lower bound to test: write it as name>=1.2 or name>=1.2,<2")
        bounds[bounded[1]] = bounded[2]
    return bounds


if __name__ == "__main__":
    for name, version in lower_bounds().items():
        print(f"{name}=={version}")
