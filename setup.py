"""Compiles the kernels.

FOURFOLD_STABLE_ABI=1 makes a wheel that serves every Python from 3.11 on.
FOURFOLD_SANITIZE=1 adds bounds checks and the C sanitisers.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError, PlatformError

KERNELS = Path("src/fourfold/kernels")
WHAT_TO_INSTALL = {
    "win32": 'Install Microsoft\'s "Build Tools for Visual Studio", with "Desktop development with C++".',
    "darwin": "Install them with: xcode-select --install",
}.get(
    sys.platform,
    "Install them with one of:\n"
    "    sudo apt install gcc libc6-dev python3-dev    (Debian, Ubuntu)\n"
    "    sudo dnf install gcc python3-devel            (Fedora, RHEL)",
)
stable = os.environ.get("FOURFOLD_STABLE_ABI") == "1"
checked = os.environ.get("FOURFOLD_SANITIZE") == "1"
sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if checked else []
# Fused multiply-add would make the last digit depend on which vector code the CPU selects.
flags = [] if sys.platform == "win32" else ["-O1" if checked else "-O3", "-g0", "-ffp-contract=off"]


class BuildKernels(build_ext):
    def build_extensions(self):
        self.check_compiler()
        translated = cythonize(
            self.extensions,
            build_dir="build/checked" if checked else "build/fast",
            include_path=["src"],
            compiler_directives={
                "language_level": 3,
                "boundscheck": checked,
                "initializedcheck": checked,
                "wraparound": False,
                "cdivision": True,
            },
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
        super().build_extensions()

    def check_compiler(self):
        """By using it, since a Mac without the tools still has a `cc`, and Python's headers may be missing."""
        with TemporaryDirectory() as folder:
            (source := Path(folder, "check.c")).write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(source)], folder)
            except (BaseError, CCompilerError) as error:
                raise PlatformError(
                    f"{error}\n\nBuilding fourfold needs a C compiler and Python's headers. {WHAT_TO_INSTALL}\n"
                    "A wheel needs neither: see docs/install.md."
                ) from None


setup(
    ext_modules=[
        Extension(
            f"fourfold.kernels.{source.stem}",
            [source.as_posix()],
            include_dirs=[KERNELS.as_posix()],
            depends=[header.as_posix() for header in KERNELS.glob("*.h")],
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if stable else [],
            # This only names the file, which a build for another platform does itself.
            py_limited_api=stable and "SETUPTOOLS_EXT_SUFFIX" not in os.environ,
            extra_compile_args=flags + sanitizers,
            extra_link_args=sanitizers,
        )
        for source in sorted(KERNELS.glob("*.pyx"))
    ],
    cmdclass={"build_ext": BuildKernels},
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": stable and "cp311"},
    },
)
