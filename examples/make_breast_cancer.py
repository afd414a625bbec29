"""Writes breast_cancer.csv: out-of-fold scores of two models on the Wisconsin breast cancer data.

The data and its diagnoses are the work of W. H. Wolberg, W. N. Street and O. L. Mangasarian (University of
Wisconsin), as shipped with scikit-learn.
"""

import csv
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

data = load_breast_cancer()
malignant = 1 - data.target
folds = StratifiedKFold(5, shuffle=True, random_state=0)


def out_of_fold(features):
    model = make_pipeline(StandardScaler(), LogisticRegression())
    return cross_val_predict(model, features, malignant, cv=folds, method="predict_proba")[:, 1]


radius_and_texture, all_features = out_of_fold(data.data[:, :2]), out_of_fold(data.data)
size = ["small" if radius < 12 else "medium" if radius < 15 else "large" for radius in data.data[:, 0]]

with Path(__file__).with_name("breast_cancer.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["id", "malignant", "simple", "full", "size"])
    for row, values in enumerate(zip(malignant, radius_and_texture, all_features, size, strict=True), 1):
        writer.writerow([row, values[0], f"{values[1]:.12g}", f"{values[2]:.12g}", values[3]])
