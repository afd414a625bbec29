"""Writes digits.csv: out-of-fold answers of two models on 1,797 handwritten digits.

The images and their labels are the work of E. Alpaydin and C. Kaynak (Bogazici University): the test part of
"Optical Recognition of Handwritten Digits" in the UCI repository, as shipped with scikit-learn.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pixels, digits = load_digits(return_X_y=True)
folds = StratifiedKFold(5, shuffle=True, random_state=0)

bayes = cross_val_predict(GaussianNB(), pixels, digits, cv=folds)
logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
scores = cross_val_predict(logistic, pixels, digits, cv=folds, method="predict_proba")
ink = np.where(pixels.sum(axis=1) < np.median(pixels.sum(axis=1)), "light", "heavy")

with Path(__file__).with_name("digits.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["id", "digit", "bayes", "logistic", *(f"p_{digit}" for digit in range(10)), "ink"])
    for row, own in enumerate(scores):
        writer.writerow(
            [row + 1, digits[row], bayes[row], own.argmax(), *(f"{p:.4g}" for p in own), ink[row]]
        )
