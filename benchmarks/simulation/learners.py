"""Real learners, cross-validated on small samples. Each is given the rows and says which to train on."""

import numpy as np
import sklearn
from sklearn.tree import DecisionTreeClassifier

NEIGHBOURS, HIDDEN = 7, 20


def linear(features, truth, train):
    """Ridge regression on the labels."""
    centre, rate = features[train].mean(axis=0), truth[train].mean()
    known = features[train] - centre
    slopes = np.linalg.solve(known.T @ known + np.eye(len(centre)), known.T @ (truth[train] - rate))
    return 1 / (1 + np.exp(2 - 4 * (rate + (features[~train] - centre) @ slopes)))


def nearest(features, truth, train):
    distances = np.square(features[~train, None] - features[train]).sum(axis=-1)
    return truth[train][np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]].mean(axis=-1)


def tree(features, truth, train):
    features = features.astype(np.float32)
    with sklearn.config_context(skip_parameter_validation=True):
        model = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)
        model.fit(features[train], truth[train], check_input=False)
    return model.tree_.predict(features[~train])[:, -1]


def random_network(random, features, truth, train):
    """One hidden layer, which keeps the weights that it was given at random."""
    hidden = np.maximum(features @ random.normal(size=(features.shape[1], HIDDEN)), 0)
    return linear(hidden, truth, train)


LEARNERS = {"linear": linear, "tree": tree, "kNN": nearest}


def split(random, truth, folds, stratified=True):
    """Each row's fold."""
    order = random.permutation(len(truth))
    if stratified:
        order = order[np.argsort(truth[order], kind="stable")]
    fold = np.empty(len(truth), int)
    fold[order] = np.arange(len(truth)) % folds
    return fold


def out_of_fold(learner, features, truth, fold):
    scores = np.empty(len(truth))
    for number in range(fold.max() + 1):
        scores[fold == number] = learner(features, truth, fold != number)
    return scores
