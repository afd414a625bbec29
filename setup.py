"""Compiles the kernels. FOURFOLD_SANITIZE=1 adds bounds checks and the C sanitisers."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("src/fourfold/kernels")
checked = os.environ.get("FOURFOLD_SANITIZE") == "1"
sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if checked else []
# Fused multiply-add would make the last digit depend on which vector code the CPU selects.
flags = [] if sys.platform == "win32" else ["-O1" if checked else "-O3", "-g0", "-ffp-contract=off"]

extensions = [
    Extension(
        f"fourfold.kernels.{source.stem}",
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=[header.as_posix() for header in KERNELS.glob("*.h")],
        extra_compile_args=flags + sanitizers,
        extra_link_args=sanitizers,
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]
setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if checked else "build/fast",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
