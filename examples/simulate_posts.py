"""Writes posts.csv: simulated posts with a spam filter's score and a language model's verdict, and no truth.

Given a file of chosen posts, it plays the people who label them, and who stop a tenth short of the end.
"""

import csv
import sys

import numpy as np

POSTS, SHARE, GAP = 200_000, 0.02, 2.6

rng = np.random.default_rng(0)
spam = rng.random(POSTS) < SHARE
logits = GAP * rng.normal(GAP * spam) - GAP**2 / 2 + np.log(SHARE / (1 - SHARE))
scores = np.round(1 / (1 + np.exp(-logits)), 5)
verdicts = rng.random(POSTS) < np.where(spam, 0.9, 0.02)

if __name__ == "__main__":
    if sys.argv[1:]:
        with open(path := sys.argv[1]) as file:
            rows = list(csv.DictReader(file))
        for row in rows[: len(rows) * 9 // 10]:
            row["label"] = int(spam[int(row["id"])])
    else:
        path, columns = "posts.csv", zip(range(POSTS), scores.tolist(), (1 * verdicts).tolist(), strict=True)
        rows = [{"id": number, "score": score, "llm": verdict} for number, score, verdict in columns]
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
