"""A MkDocs hook that brings files from outside docs/ into the site.

The pages link to the changelog, the guide to contributing and the examples by their real paths, so that the links work
when the pages are read as plain files. This hook makes a page of each such file, and points the links at those pages.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

REPOSITORY = Path(__file__).parent.parent
TOP_LEVEL_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")
SOURCES = ("examples/*.py", "train/spades_train/methods/mmd.py", "train/spades_train/methods/nfsp.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds a page for each top-level document and for each file of Python that the manual links to."""
    for name in TOP_LEVEL_PAGES:
        markdown = (REPOSITORY / name).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=markdown))
    for source in sorted(path for pattern in SOURCES for path in REPOSITORY.glob(pattern)):
        name = source.relative_to(REPOSITORY).as_posix()
        markdown = f"# {name}\n\n```python\n{source.read_text(encoding='utf-8')}```\n"
        files.append(File.generated(config, name.removesuffix(".py") + ".md", content=markdown))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Removes the step out of docs/ from each link to those files."""
    for name in TOP_LEVEL_PAGES:
        markdown = markdown.replace(f"../{name}", name)
    return re.sub(r"\.\./((?:examples|train)/[\w/]+)\.py\)", r"\1.md)", markdown)
