#!/bin/sh
# Cross-compiles the kernels for 64-bit Arm, and runs their tests under emulation.
# It needs micromamba, and Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
set -eu
python=$1 arm=$PWD/build/arm
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
if [ ! -d "$arm/python" ]; then
    micromamba create --quiet --yes --prefix "$arm/python" --platform linux-aarch64 -c conda-forge "python=$version"
    "$python" -m pip install --quiet --disable-pip-version-check --target "$arm/python/lib/python$version/site-packages" \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --only-binary :all: \
        --constraint constraints.txt numpy scipy pytest pytest-timeout
fi

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" SETUPTOOLS_EXT_SUFFIX=.so \
    CFLAGS="-I$arm/python/include/python$version" \
    "$python" setup.py --quiet build --build-base "$arm" --build-lib "$arm/lib"
PYTHONPATH="$arm/lib" qemu-aarch64 -L /usr/aarch64-linux-gnu "$arm/python/bin/python" -m pytest tests/kernels
