#!/bin/sh
# Installs the Arm Linux wheel from dist/ into conda-forge's Python, and tests it under emulation.
# It needs micromamba, and Debian's qemu-user and libc6-arm64-cross.
set -eu
python=$1 arm=$PWD/build/arm
rm -rf "$arm"
micromamba create --quiet --yes --prefix "$arm" --platform linux-aarch64 -c conda-forge python=3.11.14
"$python" -m pip install --quiet --disable-pip-version-check --no-compile --target "$arm/lib/python3.11/site-packages" \
    --platform manylinux_2_28_aarch64 --platform manylinux_2_17_aarch64 --python-version 3.11 --only-binary :all: \
    --constraint constraints.txt dist/*_aarch64.whl pytest pytest-timeout

on_arm() { qemu-aarch64 -L /usr/aarch64-linux-gnu "$arm/bin/python" -I "$@"; }
on_arm -m fourfold evaluate examples/breast_cancer.csv --label malignant --score full
on_arm -m pytest tests/kernels
