"""Freezes the results of the fourfold that is importable: PYTHONPATH=tests/support python tests/frozen/freeze.py

Run it only when results are meant to change, and after `pytest tests/frozen --values-only` has passed.
"""

import json
import lzma

from frozen_cases import CASES, RESULTS, outcome

if __name__ == "__main__":
    text = json.dumps({name: outcome(name) for name in CASES})
    # Eleven digits are more than the test compares, and halve the file.
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.11g}"))
    RESULTS.write_bytes(lzma.compress(json.dumps(rounded, separators=(",", ":")).encode()))
