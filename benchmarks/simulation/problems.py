"""Problems to draw samples from: two classes, clusters, many classes, label sets, queries and real scores.

`draw(rng, gains)` gives the columns of one sample, and the output of one model for each gain. Models with a gain of 0
are equally good and err partly alike. A gain of 1 is a better model, and a negative gain a worse one.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, softmax

import fourfold as ff
from benchmarks.simulation import populations
from benchmarks.simulation.populations import Population

# The correlation of two models' errors
AGREEMENT = 0.6
# What a gain of 1 multiplies the distance between right and wrong answers by
GAIN = 1.12
# The rows from which the true values are read, where no formula gives them
POPULATION_ROWS = 400_000


def _noises(draw, models):
    """Standard normal for each model, with the correlation `AGREEMENT` between any two."""
    if models == 1:
        return [draw()]
    shared = math.sqrt(AGREEMENT) * draw()
    return [shared + math.sqrt(1 - AGREEMENT) * draw() for _ in range(models)]


def zipf(count, power=1.0):
    return np.arange(1, count + 1) ** -power


class Problem:
    argument = "y_score"
    options = {}  # noqa: RUF012

    def enlarged(self):
        """The same population, in one huge sample."""
        raise NotImplementedError

    def truths(self, **options):
        return _measured(self.enlarged(), **options)


@cache
def _measured(problem, **options):
    columns, (output,) = problem.draw(np.random.default_rng(0))
    columns = {name: each for name, each in columns.items() if name not in ("cluster", "strata")}
    found = ff.evaluate(**columns, **{problem.argument: output}, **problem.options, **options, interval=None)
    return {name: estimate.value for name, estimate in found.items()}


@dataclass(frozen=True)
class Normal(Problem):
    """Normal scores in each of two classes, whose true values come from formulas."""

    population: Population
    positives: int
    sample: object = populations.plain
    as_probabilities: bool = False

    def _shown(self, scores):
        return self.population.probabilities(scores) if self.as_probabilities else scores

    @property
    def options(self):
        return {"threshold": float(self._shown(self.population.threshold))}

    def draw(self, rng, gains=(0,)):
        population, sample = self.population, self.sample(rng, self.population, self.positives)
        truth, outputs = sample.truth, [sample.scores]
        for gain in gains[1:]:
            clusters = sample.cluster
            own = (
                rng.standard_normal(len(truth))
                if clusters is None
                else populations.shared_noise(rng, clusters)
            )
            noise = AGREEMENT * (sample.scores - population.shift * truth) + math.sqrt(1 - AGREEMENT**2) * own
            outputs.append(
                population._replace(auc=ndtr(ndtri(population.auc) * GAIN**gain)).scores(truth, noise)
            )
        columns = {name: getattr(sample, name) for name in ("weights", "counts", "cluster", "strata")}
        given = {name: column for name, column in columns.items() if column is not None}
        return {"y_true": truth, **given}, [self._shown(scores) for scores in outputs]

    def truths(self, **options):
        return _by_formula(self.population, type(self.population), self.as_probabilities)


@cache
def _by_formula(population, _kind, of_probabilities):
    found = population.rank_truths() | population.count_truths()
    return found | (population.probability_truths() if of_probabilities else {})


@dataclass(frozen=True)
class Clustered(Problem):
    """Each cluster has its own prevalence, its own gap between the classes, and an offset of all its scores."""

    sizes: tuple
    gap: float
    prevalence: float
    gap_spread: float = 0.0
    correlation: float = 0.0  # of scores within a cluster and class
    steadiness: float = math.inf  # of the prevalence, as the rows that a beta distribution counts for

    def draw(self, rng, gains=(0,)):
        count, p = len(self.sizes), self.prevalence
        cluster = np.repeat(np.arange(count), self.sizes)
        varies = math.isfinite(self.steadiness)
        rates = rng.beta(self.steadiness * p, self.steadiness * (1 - p), count)[cluster] if varies else p
        truth = rng.random(len(cluster)) < rates

        def noise():
            gaps, offsets = rng.standard_normal((2, count))[:, cluster]
            own = math.sqrt(1 - self.correlation) * rng.standard_normal(len(cluster))
            return self.gap_spread * gaps * (truth - 0.5) + math.sqrt(self.correlation) * offsets + own

        scores = [
            self.gap * GAIN**g * (truth - 0.5) + own
            for g, own in zip(gains, _noises(noise, len(gains)), strict=True)
        ]
        return {"y_true": truth, "cluster": cluster}, [expit(self.gap * x + logit(p) / 2) for x in scores]

    def enlarged(self):
        return replace(self, sizes=(2,) * POPULATION_ROWS)


@dataclass(frozen=True)
class Tailed(Problem):
    """Calibrated log odds, but for flipped labels and for heavy rows, which may be harder than the model thinks."""

    rows: int
    odds_spread: float = 2.0
    flipped: float = 0.0
    weight_spread: float = 0.0  # of log-normal weights
    hardness: float = 0.0
    is_population: bool = False

    def draw(self, rng, gains=(0,)):
        # Rows drawn in proportion to log-normal weights have log-normal weights again, so the truth needs none.
        weights = rng.lognormal(self.is_population * self.weight_spread**2, self.weight_spread, self.rows)
        odds = rng.normal(-1, self.odds_spread, self.rows).clip(-30, 30)
        truth = rng.random(self.rows) < expit(odds / (1 + self.hardness * np.log1p(weights)))
        columns = {"y_true": truth ^ (rng.random(self.rows) < self.flipped)}
        is_weighted = self.weight_spread and not self.is_population
        return columns | ({"weights": weights} if is_weighted else {}), [expit(odds)]

    def enlarged(self):
        return replace(self, rows=POPULATION_ROWS, is_population=True)


@dataclass(frozen=True)
class Classes(Problem):
    """A normal score for each class, raised by `gap` for the true one. The model leans toward common classes."""

    shares: tuple
    gap: float
    rows: int
    lean: float = 1.0
    argument: str = "y_pred"

    @property
    def options(self):
        return {"classes": range(len(self.shares))}

    @cached_property
    def _shares(self):
        return np.array(self.shares) / sum(self.shares)

    def _outputs(self, rng, truth, gains):
        shape, outputs = (len(truth), len(self.shares)), []
        noises = _noises(lambda: rng.standard_normal(shape, np.float32), len(gains))
        for gain, scores in zip(gains, noises, strict=True):
            scores += np.float32(self.lean * np.log(self._shares) / self.gap)
            scores[np.arange(len(truth)), truth] += self.gap * GAIN ** (gain / 2)
            outputs.append(
                scores.argmax(1) if self.argument == "y_pred" else softmax(self.gap * scores, axis=1)
            )
        return outputs

    def draw(self, rng, gains=(0,)):
        if self.argument == "y_pred" and self.rows < POPULATION_ROWS / 4:
            # Drawing from a large pool of rows spares a score for each class of each row.
            truth, outputs = _pool(self.enlarged(), tuple(gains))
            rows = rng.integers(len(truth), size=self.rows)
            outputs = [output[rows] for output in outputs]
            if list(gains[:2]) == [0, 0]:
                outputs[:2] = _swapped(rng, *outputs[:2])
            return {"y_true": truth[rows]}, outputs
        if self.argument == "y_pred":
            truth, outputs = _pool(self, tuple(gains))
            return {"y_true": truth}, outputs
        truth = rng.choice(len(self.shares), self.rows, p=self._shares)
        return {"y_true": truth}, self._outputs(rng, truth, gains)

    def enlarged(self):
        return replace(self, rows=POPULATION_ROWS // (2 if self.argument == "y_pred" else 4))


@cache
def _pool(problem, gains):
    rng = np.random.default_rng(0)
    truth = rng.choice(len(problem.shares), problem.rows, p=problem._shares)
    parts = [problem._outputs(rng, part, gains) for part in np.array_split(truth, 20)]
    return truth, [np.concatenate(each) for each in zip(*parts, strict=True)]


def _swapped(rng, first, second):
    """Two models that are exactly equal: on each row, a coin decides which gives which answer."""
    heads = (rng.random(len(first)) < 0.5).reshape(-1, *[1] * (first.ndim - 1))
    return [np.where(heads, first, second), np.where(heads, second, first)]


@dataclass(frozen=True)
class LabelSets(Problem):
    """Each label is on or off by itself. A row that is hard for one label is hard for all."""

    rates: tuple
    gap: float
    rows: int
    argument = "y_pred"

    def draw(self, rng, gains=(0,)):
        rates = np.array(self.rates)
        truth, ease = rng.random((self.rows, len(rates))) < rates, rng.uniform(0.7, 1.3, (self.rows, 1))
        noises = _noises(lambda: rng.standard_normal(truth.shape, np.float32), len(gains))
        scores = [
            self.gap * GAIN ** (g / 2) * ease * (truth - 0.5) + own
            for g, own in zip(gains, noises, strict=True)
        ]
        return {"y_true": truth}, [x > -logit(rates) / self.gap / 1.5 for x in scores]

    def enlarged(self):
        return replace(self, rows=POPULATION_ROWS // 4)


@dataclass(frozen=True)
class Queries(Problem):
    """Each query has one relevant row, and each of its other rows is relevant with a chance of its own."""

    queries: int
    gap: float
    rate: float = 0.0  # the mean of that chance
    length: int = 20

    def draw(self, rng, gains=(0,)):
        shape = self.queries, self.length
        truth = rng.random(shape) < self.rate * rng.exponential(size=(self.queries, 1))
        truth[:, 0], ease = True, rng.uniform(0.5, 1.5, (self.queries, 1))
        noises = _noises(lambda: rng.standard_normal(shape), len(gains))
        scores = [
            (self.gap * GAIN**g * ease * truth + own).ravel() for g, own in zip(gains, noises, strict=True)
        ]
        return {"y_true": truth.ravel(), "query": np.arange(truth.size) // self.length}, scores

    def enlarged(self):
        return replace(self, queries=POPULATION_ROWS // 10)


@cache
def cross_validated(data, model):
    """The labels of one of scikit-learn's bundled data sets, and a model's out-of-fold probabilities."""
    from sklearn import datasets, ensemble, model_selection, naive_bayes, neighbors, pipeline, preprocessing

    name, _, question = data.partition(": ")
    features, labels = getattr(datasets, f"load_{name.replace(' ', '_')}")(return_X_y=True)
    labels = {
        "": labels,
        "malignant": labels == 0,
        "high": labels > 200,
        "8": labels == 8,
        "odd": labels % 2 == 1,
    }[question]
    estimator = {
        "forest": ensemble.RandomForestClassifier(50, random_state=0),
        "boosting": ensemble.HistGradientBoostingClassifier(max_iter=30),
        "kNN": pipeline.make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier(15)),
        "naive Bayes": naive_bayes.GaussianNB(),
    }[model]
    scores = model_selection.cross_val_predict(estimator, features, labels, cv=3, method="predict_proba")
    return labels, scores[:, 1] if question else scores


@dataclass(frozen=True)
class Real(Problem):
    """Rows drawn with replacement from a real model's scores. To the same model, a forest is the better one."""

    data: str
    model: str
    rows: int | None  # None for the whole population
    clusters: int = 0  # each draws from a thirtieth of the data, in its order and so has an effect of its own

    @property
    def options(self):
        labels, scores = cross_validated(self.data, self.model)
        return {"threshold": 0.5} if scores.ndim == 1 else {"classes": range(labels.max() + 1)}

    def draw(self, rng, gains=(0,)):
        labels, scores = cross_validated(self.data, self.model)
        rows = np.arange(len(labels)) if self.rows is None else rng.integers(len(labels), size=self.rows)
        columns = {}
        if self.clusters and self.rows:
            columns["cluster"] = np.arange(self.rows) % self.clusters
            rows = (rng.integers(30, size=self.clusters)[columns["cluster"]] * len(labels) + rows) // 30
        outputs = [scores[rows]]
        if len(gains) > 1:
            outputs.append(cross_validated(self.data, "forest")[1][rows])
            outputs = outputs if gains[1] else _swapped(rng, *outputs)
        return {"y_true": labels[rows], **columns}, outputs

    def enlarged(self):
        return replace(self, rows=None)
