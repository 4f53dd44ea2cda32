"""MkDocs sees only docs/. This adds the README, the changelog, and a page for each source file that is linked."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+)\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, page in {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}.items():
        text = re.sub(
            r"\]\((?!https?:|#)([^)]+)\)",
            lambda link: f"]({posixpath.relpath(link[1], 'docs')})",
            (ROOT / name).read_text(),
        )
        files.append(File.generated(config, page, content=text))
    for file in pages_at_top(files):
        file.content_string = file.content_string.replace("](../CHANGELOG.md)", "](changelog.md)")

    linked = {name for page in pages_at_top(files) for name in LINK_OUT_OF_DOCS.findall(page.content_string)}
    for name in sorted(linked):
        if (ROOT / name).is_file():  # MkDocs reports the links to any other.
            page = f"# `{name}`\n\n````{Path(name).suffix[1:]}\n{(ROOT / name).read_text()}\n````\n"
            files.append(File.generated(config, f"source/{name}.md", content=page, inclusion=InclusionLevel.NOT_IN_NAV))
    for file in pages_at_top(files):
        file.content_string = LINK_OUT_OF_DOCS.sub(r"](source/\1.md)", file.content_string)
    return files


def pages_at_top(files: Files) -> list[File]:
    return [file for file in files.documentation_pages() if "/" not in file.src_uri]
