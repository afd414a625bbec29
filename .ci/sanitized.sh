#!/bin/sh
# Runs the kernels' tests on a build with bounds checks and GCC's address and undefined-behaviour sanitisers.
set -eu
python=$1
FOURFOLD_SANITIZE=1 "$python" setup.py --quiet build --build-base build/checked --build-lib build/checked/lib

export PYTHONPATH="$PWD/build/checked/lib"
# Python itself is not instrumented, so the runtime is preloaded; it needs the C++ one to catch exceptions.
export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
export ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc
grep -q __asan_report "$("$python" -c 'from fourfold.kernels import _ranges; print(_ranges.__file__)')"
"$python" -m pytest --capture=sys tests/kernels tests/metrics/test_invariance.py
