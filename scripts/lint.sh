#!/usr/bin/env bash
# Checks format, lint and types. Run scripts/test.sh first: this uses its build and its Python environment.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh --tests clang-format clang-tidy-22 git
git ls-files -z '*.h' '*.cpp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy
.venv/bin/python scripts/run_clang_tidy.py build
