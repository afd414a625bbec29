"""Writes deliveries.csv: half a year of simulated parcels, with a simulated model's chance that each is late.

The model knows little about heavy parcels that go by van, and nothing about the depot West from May on.
"""

import csv

import numpy as np

PARCELS = 30_000

rng = np.random.default_rng(1)
date = np.sort(np.datetime64("2024-01-01") + rng.integers(182, size=PARCELS))
depot = rng.choice(["North", "South", "West"], PARCELS, p=[0.5, 0.35, 0.15])
vehicle = rng.choice(["bike", "van", "truck"], PARCELS, p=[0.2, 0.5, 0.3])
kg = rng.lognormal(1.2, 1, PARCELS).round(1)
signal, noise = rng.normal(size=(2, PARCELS))
late = rng.random(PARCELS) < 1 / (1 + np.exp(2 - 3 * signal))
known = np.where((vehicle == "van") & (kg >= 10), 0.5, 1.0)
known[(depot == "West") & (date >= np.datetime64("2024-05-01"))] = 0
score = 1 / (1 + np.exp(2 - 3 * (known * signal + np.sqrt(1 - known**2) * noise)))
columns = {
    "late": late.astype(int),
    "score": score.round(6),
    "date": date,
    "depot": depot,
    "vehicle": vehicle,
    "kg": kg,
}
with open("deliveries.csv", "w", newline="") as file:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    csv.writer(file, lineterminator="\n").writerows([columns, *rows])
