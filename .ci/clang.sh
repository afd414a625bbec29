#!/bin/sh
# Runs the kernels' tests on a build by Clang, which must have the vector code as GCC's does.
set -eu
python=$1
CC=clang LDSHARED="clang -shared" CFLAGS=-Wno-unused-function \
    "$python" setup.py --quiet build --build-base build/clang --build-lib build/clang/lib

export PYTHONPATH="$PWD/build/clang/lib"
if [ "$(uname -m)" = x86_64 ]; then
    grep -q 'sort_range\.avx2' "$("$python" -c 'from fourfold.kernels import _ranges; print(_ranges.__file__)')"
fi
"$python" -m pytest tests/kernels tests/metrics/test_invariance.py
