"""`python -m spades_app.without_training [EXTRA ...]` lists what an install needs if it never trains.

pip cannot leave one dependency out. So the package is installed with `--no-deps`, and this list after it. The list is
read from the installed package's own metadata. Nothing else is installed yet, so this uses only the standard library.
"""

import argparse
import re
from importlib.metadata import requires
from typing import NamedTuple

TRAINING_PACKAGES = ("torch", "tensorboard")
_EXTRAS_WITH_TORCH = ("sb3",)
_REQUIREMENT = re.compile(r"(?P<text>(?P<package>[\w.-]+)[^;]*)(?:; extra == ['\"](?P<extra>[\w-]+)['\"])?")


class _Requirement(NamedTuple):
    package: str
    text: str  # the package with its versions, as pip takes it
    extra: str | None


def _requirements() -> list[_Requirement]:
    requirements = []
    for line in requires("spades-env") or []:
        parts = _REQUIREMENT.fullmatch(line)
        if parts is None:
            raise ValueError(f"the requirement {line} has a condition that is not an extra")
        requirements.append(_Requirement(parts["package"], parts["text"], parts["extra"]))
    return requirements


def how_to_add_training() -> str:
    """The command that installs what was left out."""
    quoted = [f'"{needed.text}"' for needed in _requirements() if needed.package in TRAINING_PACKAGES]
    return f"pip install {' '.join(quoted)}"


def main(arguments: list[str] | None = None) -> None:
    """Prints one requirement on each line, as `pip install -r` reads them."""
    requirements = _requirements()
    extras = sorted({needed.extra for needed in requirements if needed.extra} - set(_EXTRAS_WITH_TORCH))
    parser = argparse.ArgumentParser(
        prog="python -m spades_app.without_training",
        description="List the requirements of spades-env, without torch and TensorBoard.",
    )
    parser.add_argument("extras", nargs="*", metavar="EXTRA", help=f"any of {', '.join(extras)}")
    wanted_extras = parser.parse_args(arguments).extras
    for extra in wanted_extras:
        if extra not in extras:
            parser.exit(2, f"spades: {extra!r} is not an extra that works without torch: give {', '.join(extras)}\n")

    wanted = [needed for needed in requirements if needed.extra is None or needed.extra in wanted_extras]
    print(*sorted({needed.text for needed in wanted if needed.package not in TRAINING_PACKAGES}), sep="\n")


if __name__ == "__main__":
    main()
