#!/bin/sh
# Installs this machine's wheel from dist/ with no compiler in reach, then the last commit by its git URL, and runs
# each outside the checkout. The sdist, with no compiler, must say what to install.
set -eu
python=$1 checkout=$PWD scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m venv "$scratch/venv"
cp examples/breast_cancer.csv "$scratch"
cd "$scratch"
unset PYTHONPATH
export PIP_CONSTRAINT="$checkout/constraints.txt" PIP_DISABLE_PIP_VERSION_CHECK=1

bare() { env PATH="$scratch/venv/bin" "$@"; }

try_and_remove() {
    bare fourfold evaluate breast_cancer.csv --label malignant --score full --html report.html >report.txt
    grep roc_auc report.txt
    grep -q '<svg' report.html
    bare fourfold table --tp 1 --fp 2 --fn 3 --tn 4 -o table.xlsx 2>&1 | grep -F 'fourfold[excel]'
    bare python -c 'import fourfold, pathlib; assert pathlib.Path(fourfold.__file__).with_name("py.typed").exists()'
    bare pip uninstall --quiet --yes fourfold
    rm report.txt report.html
}

bare pip install --quiet "$checkout"/dist/*manylinux*_"$(uname -m)".whl
bare pip install --quiet pytest pytest-timeout
bare pytest "$checkout/tests/kernels"
try_and_remove

bare pip install --quiet "$checkout"/dist/*.tar.gz 2>&1 | grep 'needs a C compiler'

venv/bin/pip install --quiet "git+file://$checkout"
try_and_remove
