"""Builds the sdist into dist/, and from it a wheel for each platform named, or for all.

It runs on Linux. Zig compiles, and micromamba fetches each platform's Python from conda-forge, for its headers.
A commit gives the same bytes each time.
"""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

import ziglang

ROOT = Path(__file__).resolve().parents[1]
WORK, DIST = ROOT / "build/wheels", ROOT / "dist"
# The oldest Python that the stable ABI is to serve
PYTHON = "3.11.14"
FIND_CPU = ".ci/cpu_features.c"


class Platform(NamedTuple):
    tag: str
    zig_target: str
    link_flags: str = ""
    compile_flags: str = "-Iheaders/include/python3.11"
    suffix: str = ".abi3.so"


# By conda-forge's names
PLATFORMS = {
    "linux-64": Platform("manylinux_2_17_x86_64", "x86_64-linux-gnu.2.17", FIND_CPU),
    "linux-aarch64": Platform("manylinux_2_17_aarch64", "aarch64-linux-gnu.2.17"),
    "osx-arm64": Platform("macosx-11.0-arm64", "aarch64-macos.11.0", "-undefined dynamic_lookup"),
    "win-64": Platform(
        "win_amd64",
        "x86_64-windows-gnu",
        f"{FIND_CPU} headers/libs/python3.lib -Wl,--out-implib,build/unused.lib",
        "-Iheaders/include -DMS_WIN64",  # Python 3.11's headers define that for Microsoft's compiler only.
        ".pyd",
    ),
}


def run(*command, cwd=ROOT, **variables):
    """Gives what the command printed, which is shown only if it fails."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nFailed: {shlex.join(map(str, command))}")
    return done.stdout


def python_for(name):
    prefix = ROOT / f"build/python-{PYTHON}" / name
    if not any(prefix.glob("conda-meta/python-*")):
        shutil.rmtree(prefix, ignore_errors=True)
        create = [
            "micromamba",
            "create",
            "--yes",
            "--channel",
            "conda-forge",
            "--no-deps",
            f"python={PYTHON}",
        ]
        run(*create, "--prefix", prefix, "--platform", name, CONDA_OVERRIDE_OSX="11.0")
    return prefix


def build_sdist(time):
    """Gives the folder that it is unpacked in. Setuptools' own archive holds today's date and the user's name."""

    def impersonal(entry):
        mode = 0o755 if entry.mode & 0o100 else 0o644
        return entry.replace(mtime=time, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", WORK)
    (archive,) = WORK.glob("*.tar.gz")
    run("tar", "--extract", "--file", archive, cwd=WORK)
    source = WORK / archive.name.removesuffix(".tar.gz")
    with (
        gzip.GzipFile(DIST / archive.name, "wb", mtime=time) as file,
        tarfile.open(mode="w", fileobj=file) as tar,
    ):
        tar.add(source, source.name, filter=impersonal)
    return source


def build_wheel(source, name):
    platform, zig = PLATFORMS[name], Path(ziglang.__file__).with_name("zig")
    # With a new date, Zig would compile its C libraries again, which takes minutes.
    compiler = f"env -u SOURCE_DATE_EPOCH {shlex.quote(str(zig))} cc -target {platform.zig_target}"
    # Through a link, so that no flag holds a path of this machine.
    (source / "headers").unlink(missing_ok=True)
    (source / "headers").symlink_to(python_for(name))
    run(
        *(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", DIST),
        cwd=source,
        CC=compiler,
        CFLAGS=f"-O3 -DNDEBUG -fwrapv {platform.compile_flags}",
        CPPFLAGS="",
        LDSHARED=f"{compiler} -shared -s",
        LDFLAGS=platform.link_flags,
        FOURFOLD_STABLE_ABI="1",
        SETUPTOOLS_EXT_SUFFIX=platform.suffix,
        _PYTHON_HOST_PLATFORM=platform.tag,
    )
    (wheel,) = DIST.glob(f"*-{re.sub('[-.]', '_', platform.tag)}.whl")
    if name.startswith("linux") and f'"{platform.tag}"' not in run(
        sys.executable, "-m", "auditwheel", "show", wheel
    ):
        sys.exit(f"{wheel.name} needs more than its tag allows. See: auditwheel show {wheel}")
    return wheel


def main(names):
    if unknown := {*names} - {*PLATFORMS}:
        sys.exit(f"There is no platform {min(unknown)}. Choose from: {' '.join(PLATFORMS)}")
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba, which fetches each platform's Python headers: see docs/install.md.")
    if "SOURCE_DATE_EPOCH" not in os.environ:
        os.environ["SOURCE_DATE_EPOCH"] = run("git", "log", "-1", "--format=%ct").strip()
    os.umask(0o022)
    for folder in (WORK, DIST):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    source = build_sdist(int(os.environ["SOURCE_DATE_EPOCH"]))
    for name in names or PLATFORMS:
        print(build_wheel(source, name).relative_to(ROOT), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
