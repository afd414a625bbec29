#!/bin/sh
# Runs the tests on an ordinary install in a new environment: sh .ci/versions.sh PYTHON newest|oldest [PYTEST ARGUMENTS]
# "oldest" pins each dependency to the lowest version that pyproject.toml allows.
# "newest" pins nothing and, if the tests pass, lists what it installed in build/constraints.txt.
set -eu
python=$1 age=$2 scratch=$(mktemp -d)
shift 2
trap 'rm -rf "$scratch"' EXIT
"$python" -m venv "$scratch/venv"
"$python" - "$age" >"$scratch/pins.txt" <<'PINS'
import re, sys, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = [each for name in ("plot", "excel", "spark") for each in project["optional-dependencies"][name]]
for each in project["dependencies"] + extras if sys.argv[1] == "oldest" else []:
    print(re.sub(r"(\[.*\])?>=", "==", each))
PINS
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --constraint "$scratch/pins.txt" ".[dev,wheels]"
"$scratch/venv/bin/pytest" "$@"
if [ "$age" = newest ]; then
    mkdir -p build
    grep '^#' constraints.txt >build/constraints.txt
    "$scratch/venv/bin/pip" list --disable-pip-version-check --format freeze --exclude fourfold --exclude pip >>build/constraints.txt
fi
