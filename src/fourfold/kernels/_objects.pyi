from typing import Any

from fourfold.arrays import Array

def encode_objects(objects: Array) -> tuple[Array, list[Any]]: ...
