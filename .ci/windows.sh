#!/bin/bash
# Installs the Windows wheel from dist/ into conda-forge's Python under Wine. Then it runs the README's examples,
# the tests of real processes and the quick tests, or else: bash .ci/windows.sh PYTHON [PYTEST ARGUMENTS]
# It needs micromamba, and Debian's wine and wine64.
set -euo pipefail
python=$1 windows=$PWD/build/windows
shift
command -v wine >/dev/null || { echo "Install Wine, such as with: sudo apt install wine wine64" >&2; exit 1; }
# NumPy needs functions that Wine's own C library lacks, so Microsoft's, which comes with Python, goes first.
export WINEPREFIX=$windows/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
unset CI PYTHONPATH
trap 'wineserver --kill || true' EXIT

# Python under Wine starts only if its streams are pipes or a terminal.
in_windows() { true | wine "$windows/python/python.exe" "$@" 2>&1 | cat; }

if ! cmp --silent constraints.txt "$windows/constraints.txt"; then
    rm -rf "$windows"
    micromamba create --quiet --yes --prefix "$windows/python" --platform win-64 -c conda-forge python=3.11.14
    # pip reads markers as Linux, so it misses the colorama and tzdata that Windows needs. Spark is not run.
    "$python" - <<'NEEDS' >"$windows/needs.txt"
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = [each for name in ("plot", "excel", "test") for each in project["optional-dependencies"][name]]
print("pip", "colorama", "tzdata", *project["dependencies"], *(each for each in extras if "fourfold" not in each), sep="\n")
NEEDS
    "$python" -m pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: \
        --platform win_amd64 --python-version 3.11 --target "$windows/python/Lib/site-packages" \
        --constraint constraints.txt --requirement "$windows/needs.txt"
    # Polars and Calamine, being Rust, take random bytes from a library that Wine 8 lacks.
    "$python" -m ziglang cc -target x86_64-windows-gnu -O3 -s -shared -o "$windows/python/bcryptprimitives.dll" -x c - <<'RANDOM'
unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long size) { return SystemFunction036(bytes, size); }
RANDOM
    wine winecfg -v win10 2>/dev/null
    cp constraints.txt "$windows"
fi
in_windows -m pip --isolated install --quiet --no-index --no-deps --force-reinstall --no-warn-script-location dist/*-win_amd64.whl

if (($#)); then
    in_windows -m pytest "$@"
else
    in_windows -m pytest "tests/test_docs.py::test_page[README]" tests/cli/test_process.py
    in_windows -m pytest -m "not (spark or browser or simulation or slow)"
fi
