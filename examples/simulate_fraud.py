"""Writes tuning.csv and holdout.csv: simulated card payments with the scores of two simulated models.

All frauds are kept, and one honest payment in 20. The challenger is better everywhere but in Brazil.
"""

import csv

import numpy as np

PAYMENTS, CUSTOMERS, KEPT_ONE_IN = 500_000, 20_000, 20
COUNTRIES = {"US": 0.45, "GB": 0.25, "DE": 0.2, "BR": 0.1}


def logistic(x):
    return 1 / (1 + np.exp(-x))


def write(path, seed):
    rng = np.random.default_rng(seed)
    customer = rng.integers(CUSTOMERS, size=PAYMENTS)
    country = rng.choice(list(COUNTRIES), CUSTOMERS, p=list(COUNTRIES.values()))[customer]
    # A customer's payments share a risk of fraud, and a look that misleads both models.
    risk, look = rng.normal(size=(2, CUSTOMERS))[:, customer]
    fraud = rng.random(PAYMENTS) < logistic(1.5 * risk - 6.3)
    noise = 0.6 * look + 0.6 * rng.normal(size=PAYMENTS)
    champion, challenger = (
        logistic(2.5 * (skill * fraud + noise + 0.5 * rng.normal(size=PAYMENTS)) - 8.5).round(6)
        for skill in (2.5, np.where(country == "BR", 1.9, 3.0))
    )
    kept = fraud | (rng.random(PAYMENTS) < 1 / KEPT_ONE_IN)
    columns = {
        "customer": seed * CUSTOMERS + customer,
        "country": country,
        "fraud": fraud.astype(int),
        "weight": np.where(fraud, 1, KEPT_ONE_IN),
        "champion": champion,
        "challenger": challenger,
        "amount": rng.lognormal(3.5 + 1.2 * fraud, 1.0).round(2),
    }
    with open(path, "w", newline="") as file:
        rows = zip(*(column[kept].tolist() for column in columns.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


write("tuning.csv", seed=1)
write("holdout.csv", seed=2)
