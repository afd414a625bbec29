"""Reads and writes saved summaries as docs/format.md says, with no code of fourfold's and no checks."""

import hashlib
import json
import math
import struct
from pathlib import Path

import numpy as np

VERSION_1 = Path(__file__).parents[1] / "batches" / "version1"
VERSION_2 = VERSION_1.with_name("version2")
VERSION_3 = VERSION_1.with_name("version3")
FROZEN = sorted(path.stem for path in VERSION_1.glob("*.ffs"))


def unpacked(content):
    """The header's fields, with each array under its name."""
    (length,) = struct.unpack_from("<Q", content, 24)
    fields, start = json.loads(content[32 : 32 + length]), 32 + length
    for entry in fields.pop("arrays"):
        dtype = np.dtype(entry["type"]).newbyteorder("<")
        array = np.frombuffer(content, dtype, math.prod(entry["shape"]), start)
        fields[entry["name"]], start = array.reshape(entry["shape"]).copy(), start + array.nbytes
    return fields


def frozen_fields(name):
    return unpacked((VERSION_1 / f"{name}.ffs").read_bytes())


def sealed(header, data=b"", version=1, header_size=None):
    """A file with the right size and checksum, whatever it holds."""
    sizes = (64 + len(header) + len(data), len(header) if header_size is None else header_size)
    body = b"\x89FFS\r\n\x1a\n" + struct.pack("<QQQ", version, *sizes) + header + data
    return body + hashlib.sha256(body).digest()


def packed(fields, **preamble):
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    listing = [{"name": name, "type": a.dtype.name, "shape": a.shape} for name, a in arrays.items()]
    header = {"arrays": listing} | {name: value for name, value in fields.items() if name not in arrays}
    return sealed(json.dumps(header).encode(), b"".join(a.tobytes() for a in arrays.values()), **preamble)
