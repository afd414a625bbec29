#!/bin/sh
# Installs a wheel built from the sdist, then the last commit by its git URL, and runs each outside the checkout.
set -eu
python=$1 checkout=$PWD scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m build --outdir "$scratch/dist" . >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
"$python" -m venv "$scratch/venv"
cp examples/breast_cancer.csv "$scratch"
cd "$scratch"

for source in dist/*.whl "git+file://$checkout"; do
    venv/bin/pip install --quiet --disable-pip-version-check "$source"
    venv/bin/fourfold evaluate breast_cancer.csv --label malignant --score full --html report.html >report.txt
    grep roc_auc report.txt
    grep -q '<svg' report.html
    venv/bin/fourfold table --tp 1 --fp 2 --fn 3 --tn 4 -o table.xlsx 2>&1 | grep -F 'fourfold[excel]'
    venv/bin/python -c 'import fourfold, pathlib; assert pathlib.Path(fourfold.__file__).with_name("py.typed").exists()'
    venv/bin/pip uninstall --quiet --yes fourfold
    rm report.txt report.html
done
