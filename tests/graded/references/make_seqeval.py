"""Writes seqeval.json: random tags, a fifth of them mangled, with what seqeval 1.2.2 makes of them."""

import json
import random
from pathlib import Path

from seqeval import scheme as schemes
from seqeval.metrics import classification_report

LETTERS = {"IOB1": "BI", "IOB2": "BI", "IOE1": "IE", "IOE2": "IE", "IOBES": "BIES", "BILOU": "BILU"}


def sentence(draw, scheme):
    spans = [(draw.choice("XYZOO"), draw.randint(1, 3)) for _ in range(draw.randint(1, 4))]
    kinds, tags = ["O", *(kind for kind, _ in spans), "O"], []
    for before, (kind, size), after in zip(kinds, spans, kinds[2:], strict=False):
        letters = ["I"] * size
        if scheme in ("IOB2", "IOBES", "BILOU") or (scheme == "IOB1" and before == kind):
            letters[0] = "B"
        if scheme == "IOE2" or (scheme == "IOE1" and after == kind):
            letters[-1] = "E"
        if scheme in ("IOBES", "BILOU"):
            letters[-1] = LETTERS[scheme][2 if size > 1 else 3]
        tags += ["O" if kind == "O" else f"{letter}-{kind}" for letter in letters]
    return tags


def mangled(draw, sentences, scheme):
    tags = ["O", *(f"{letter}-{kind}" for letter in LETTERS[scheme] for kind in "XYZ")]
    return [[draw.choice(tags) if draw.random() < 0.2 else tag for tag in each] for each in sentences]


def case(scheme):
    draw = random.Random(scheme)
    true = [sentence(draw, scheme) for _ in range(120)]
    predicted = mangled(draw, true, scheme)
    # Ill-formed, the truth would no longer show that it is in one of these two.
    true = true if scheme in ("IOB1", "IOE1") else mangled(draw, true, scheme)
    found = {"true": "|".join(map(" ".join, true)), "predicted": "|".join(map(" ".join, predicted))}
    # Its default mode does not know L and U, and its strict mode drops well-formed entities of IOE1.
    if scheme != "BILOU":
        found["default"] = classification_report(true, predicted, output_dict=True)
    if scheme != "IOE1":
        strict = {"mode": "strict", "scheme": getattr(schemes, scheme)}
        found["strict"] = classification_report(true, predicted, output_dict=True, **strict)
    return found


lines = [f'"{scheme}": {json.dumps(case(scheme), default=int)}' for scheme in LETTERS]
Path(__file__).with_name("seqeval.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
