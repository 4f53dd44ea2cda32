#!/usr/bin/env bash
# Builds the manual and the API reference into build-docs/site. Any warning, such as a broken link, fails it.
# The tools go into $DOCS_VENV (default: build-docs/venv). Arguments go to `mkdocs build`.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=${DOCS_VENV:-build-docs/venv}
[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check 'mkdocs>=1.6,<2' 'mkdocstrings-python>=1.16,<3'
"$venv/bin/mkdocs" build "$@"
