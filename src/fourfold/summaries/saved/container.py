"""The bytes of a file: a preamble, a JSON header whose labels keep their types, arrays and a checksum."""

from __future__ import annotations

import hashlib
import json
import math
import struct
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO
from uuid import UUID

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, shown
from fourfold.version import __version__

# The first byte is not text, and the line ends show a transfer that changed them.
SIGNATURE = b"\x89FFS\r\n\x1a\n"
VERSION = 3
# The fields that each version after the first brought
ADDED_FIELDS = {
    2: {"score_type", "background", "ignored", "unjudged", "elements", "answers_rows", "squared_shares"},
    3: {"parts", "cluster_digests", "answers_cluster_digests", "weight_range", "lightest_labels"}
    | {"stratum_digests", "stratum", "stratum_sizes", "strata_of_clusters"},
}
PREAMBLE = struct.Struct("<8sQQQ")  # signature, version, size of the file, size of the header
CHECKSUM_SIZE = hashlib.sha256().digest_size
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = {n: np.dtype(n).newbyteorder("<") for n in ("bool", "float16", "float32", "float64", *_INTEGERS)}


# The types of label that JSON lacks, with how each is written and parsed. A datetime is also a date, so it is first.
_AS_TEXT: dict[str, tuple[type, Callable[..., str], Callable[[str], Label]]] = {
    "float": (float, str, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
}
MOST_NESTING = 8
OF_ANSWERS = "answers_"
Fields = dict[str, object]  # arrays and JSON values


class BrokenRule(Exception):
    """A file with the right checksum breaks a rule of the format. The message says which."""


def require(condition: object, rule: str) -> None:
    if not condition:
        raise BrokenRule(rule)


def write_fields(stream: IO[bytes], fields: Fields) -> None:
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    header = {name: value for name, value in fields.items() if name not in arrays}
    header["arrays"] = [{"name": n, "type": a.dtype.name, "shape": a.shape} for n, a in arrays.items()]
    text = json.dumps(header, allow_nan=False).encode()
    size = PREAMBLE.size + len(text) + sum(array.nbytes for array in arrays.values()) + CHECKSUM_SIZE
    checksum = hashlib.sha256()

    def put(piece: bytes | memoryview) -> None:
        checksum.update(piece)
        stream.write(piece)

    put(PREAMBLE.pack(SIGNATURE, VERSION, size, len(text)) + text)
    for array in arrays.values():
        put(np.ascontiguousarray(array, TYPES[array.dtype.name]).reshape(-1).view(np.uint8).data)
    stream.write(checksum.digest())


def read_fields(stream: IO[bytes], name: str) -> tuple[Fields, bytes]:
    """The fields and the checksum. Nothing is allocated on the word of the file."""
    preamble = stream.read(PREAMBLE.size)
    if not SIGNATURE.startswith(preamble[: len(SIGNATURE)]):
        raise InputError(
            f"{name} is not a saved summary, or its start is damaged. Make one with save() or `fourfold summarize`."
        )
    if len(preamble) < PREAMBLE.size:
        raise InputError(f"{name} is {'cut short' if preamble else 'empty'}. Copy or save it again.")
    _, version, size, header_size = PREAMBLE.unpack(preamble)
    rest = memoryview(stream.read())
    if (found := len(preamble) + len(rest)) != size:
        fault = "cut short" if found < size else "too long"
        raise InputError(
            f"{name} is {fault} or damaged: it has {found:,} bytes, and should have {size:,}. "
            "Copy or save it again."
        )
    body, checksum = rest[:-CHECKSUM_SIZE], hashlib.sha256(preamble)
    checksum.update(body)
    if checksum.digest() != rest[-CHECKSUM_SIZE:]:
        raise InputError(f"{name} is damaged: its checksum does not match. Copy or save it again.")
    if version > VERSION:
        raise InputError(
            f"{name} is in version {version} of the format, and fourfold {__version__} reads up to version "
            f"{VERSION}. Upgrade fourfold."
        )
    require(version > 0, "there is no version 0")
    require(header_size <= len(body), "the header must end within the file")
    try:
        fields = json.loads(bytes(body[:header_size]).decode())
    except (ValueError, RecursionError):
        fields = None
    require(isinstance(fields, dict), "the header must be a JSON object")
    _add_arrays(fields, fields.pop("arrays", None), body[header_size:])
    for later in range(version + 1, VERSION + 1):
        too_new = ADDED_FIELDS[later] & fields.keys()
        require(not too_new, f"version {version} cannot have a field of version {later}")
    return fields, checksum.digest()


def _add_arrays(fields: Fields, entries: object, data: memoryview) -> None:
    if not isinstance(entries, list):
        raise BrokenRule("the header must list the arrays")
    for entry in entries:
        match entry:
            case {"name": str(name), "type": str(kind), "shape": [*shape]} if (
                name not in fields
                and kind in TYPES
                and len(shape) in (1, 2)
                and all(type(length) is int and 0 <= length < 2**48 for length in shape)
            ):
                size = math.prod(shape) * TYPES[kind].itemsize
            case _:
                raise BrokenRule(f"the array {shown(entry)} must have a new name, a known type and a shape")
        require(size <= len(data), f"{shown(name)} must end within the file")
        own, data = data[:size], data[size:]
        require(kind != "bool" or np.frombuffer(own, np.uint8).max(initial=0) <= 1, "a bool must be 0 or 1")
        # The copy is aligned and in this machine's byte order, as the kernels need.
        fields[name] = np.frombuffer(own, TYPES[kind]).astype(kind).reshape(shape)
    require(not len(data), "the arrays must fill the file")


def label_to_json(label: Label, depth: int = 0) -> object:
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    if isinstance(label, tuple) and depth < MOST_NESTING:
        return [label_to_json(part, depth + 1) for part in label]
    for name, (kind, write, parse) in _AS_TEXT.items():
        if isinstance(label, kind) and parse(write(label)) == label:
            return {name: write(label)}
    raise InputError(
        f"A saved summary cannot hold {shown(label)}, of type {type(label).__name__}. "
        "Convert such labels or clusters to text or numbers."
    )


def label_from_json(value: object, depth: int = 0) -> Label:
    match value:
        case list() if depth < MOST_NESTING:
            return tuple(label_from_json(part, depth + 1) for part in value)
        case dict() if len(value) == 1:
            ((name, text),) = value.items()
            with suppress(KeyError, ValueError, ArithmeticError):
                if isinstance(text, str) and (label := _AS_TEXT[name][2](text)) == label:
                    return label
        case None | str() | int():
            return value
        case float() if math.isfinite(value):
            return value
    raise BrokenRule("a label must be of a type that the format knows, and not NaN")
