"""What each name in an estimate's or a difference's `method` stands for, and what to cite for it.

A name may have further parts after a plus sign, as in "wilson+clusters". Each part has an entry here.
"""

from __future__ import annotations

from typing import NamedTuple

AVERAGED, CLUSTERED, JACKKNIFED, SELECTED = "bias", "clusters", "jackknife", "max-t"


class Reference(NamedTuple):
    authors: str
    year: int
    title: str
    source: str
    doi: str | None = None

    def __str__(self) -> str:
        return f"{self.authors} ({self.year}). {self.title}. {self.source}." + (
            f" doi:{self.doi}" if self.doi else ""
        )


class Method(NamedTuple):
    description: str  # one sentence
    references: tuple[Reference, ...]
    published: bool = True  # False if this project has changed or added to what the references describe


BANERJEE = Reference(
    "Banerjee",
    1961,
    "On confidence interval for two-means problem based on separate estimates of variances and tabulated "
    "values of t-table",
    "Sankhya A 23, 359-378",
)
HILLIS = Reference(
    "Hillis",
    2007,
    "A comparison of denominator degrees of freedom methods for multiple observer ROC analysis",
    "Statistics in Medicine 26, 596-619",
    "10.1002/sim.2532",
)
NADEAU_BENGIO = Reference(
    "Nadeau and Bengio",
    2003,
    "Inference for the generalization error",
    "Machine Learning 52, 239-281",
    "10.1023/A:1024068626366",
)
OBUCHOWSKI_ROCKETTE = Reference(
    "Obuchowski and Rockette",
    1995,
    "Hypothesis testing of diagnostic accuracy for multiple readers and multiple tests: an ANOVA approach "
    "with dependent observations",
    "Communications in Statistics - Simulation and Computation 24, 285-308",
    "10.1080/03610919508813243",
)
BOYD = Reference(
    "Boyd, Eng and Page",
    2013,
    "Area under the precision-recall curve: point estimates and confidence intervals",
    "ECML PKDD, LNCS 8190, 451-466",
    "10.1007/978-3-642-40994-3_29",
)
CLOPPER_PEARSON = Reference(
    "Clopper and Pearson",
    1934,
    "The use of confidence or fiducial limits illustrated in the case of the binomial",
    "Biometrika 26, 404-413",
    "10.1093/biomet/26.4.404",
)
DELONG = Reference(
    "DeLong, DeLong and Clarke-Pearson",
    1988,
    "Comparing the areas under two or more correlated receiver operating characteristic curves: a "
    "nonparametric approach",
    "Biometrics 44, 837-845",
    "10.2307/2531595",
)
DUNNETT = Reference(
    "Dunnett",
    1955,
    "A multiple comparison procedure for comparing several treatments with a control",
    "Journal of the American Statistical Association 50, 1096-1121",
    "10.1080/01621459.1955.10501294",
)
EFRON = Reference(
    "Efron",
    1979,
    "Bootstrap methods: another look at the jackknife",
    "Annals of Statistics 7, 1-26",
    "10.1214/aos/1176344552",
)
HOLM = Reference(
    "Holm",
    1979,
    "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics 6, 65-70",
)
BINDER = Reference(
    "Binder",
    1983,
    "On the variances of asymptotically normal estimators from complex surveys",
    "International Statistical Review 51, 279-292",
    "10.2307/1402588",
)
BURNHAM_OVERTON = Reference(
    "Burnham and Overton",
    1979,
    "Robust estimation of population size when capture probabilities vary among animals",
    "Ecology 60, 927-936",
    "10.2307/1936861",
)
MACKINNON = Reference(
    "MacKinnon, Nielsen and Webb",
    2023,
    "Fast and reliable jackknife and bootstrap methods for cluster-robust inference",
    "Journal of Applied Econometrics 38, 671-694",
    "10.1002/jae.2969",
)
MCNEMAR = Reference(
    "McNemar",
    1947,
    "Note on the sampling error of the difference between correlated proportions or percentages",
    "Psychometrika 12, 153-157",
    "10.1007/BF02295996",
)
NEWCOMBE = Reference(
    "Newcombe",
    1998,
    "Interval estimation for the difference between independent proportions: comparison of eleven methods",
    "Statistics in Medicine 17, 873-890",
    "10.1002/(SICI)1097-0258(19980430)17:8<873::AID-SIM779>3.0.CO;2-I",
)
QIN_HOTILOVAC = Reference(
    "Qin and Hotilovac",
    2008,
    "Comparison of non-parametric confidence intervals for the area under the ROC curve of a "
    "continuous-scale diagnostic test",
    "Statistical Methods in Medical Research 17, 207-221",
    "10.1177/0962280207087173",
)
QUENOUILLE = Reference(
    "Quenouille", 1956, "Notes on bias in estimation", "Biometrika 43, 353-360", "10.1093/biomet/43.3-4.353"
)
RAO_SCOTT = Reference(
    "Rao and Scott",
    1992,
    "A simple method for the analysis of clustered binary data",
    "Biometrics 48, 577-585",
    "10.2307/2532311",
)
STUDENT = Reference(
    "Student", 1908, "The probable error of a mean", "Biometrika 6, 1-25", "10.1093/biomet/6.1.1"
)
TANGO = Reference(
    "Tango",
    1998,
    "Equivalence test and confidence interval for the difference in proportions for the paired-sample design",
    "Statistics in Medicine 17, 891-908",
    "10.1002/(SICI)1097-0258(19980430)17:8<891::AID-SIM780>3.0.CO;2-B",
)
WILSON = Reference(
    "Wilson",
    1927,
    "Probable inference, the law of succession, and statistical inference",
    "Journal of the American Statistical Association 22, 209-212",
    "10.1080/01621459.1927.10502953",
)
WOODRUFF = Reference(
    "Woodruff",
    1952,
    "Confidence intervals for medians and other position measures",
    "Journal of the American Statistical Association 47, 635-646",
    "10.1080/01621459.1952.10483443",
)
ZOU_DONNER = Reference(
    "Zou and Donner",
    2008,
    "Construction of confidence limits about effect measures: a general approach",
    "Statistics in Medicine 27, 1693-1702",
    "10.1002/sim.3095",
)


def _own(description: str, *references: Reference) -> Method:
    return Method(description, references, published=False)


_EFFECTIVE = "at the number of plain rows that would have the measured variance"
_RECOVERED = (
    "limits for prevalence, recall and specificity, carried to the metric, squared and added, and widened"
    " to cover their joint moves."
)
METHODS: dict[str, Method] = {
    # Intervals as published
    "wilson": Method("Wilson's score interval, with no continuity correction.", (WILSON,)),
    "clopper-pearson": Method("The exact binomial interval of Clopper and Pearson.", (CLOPPER_PEARSON,)),
    "wilson-rao-scott": Method(f"Wilson's interval {_EFFECTIVE}.", (WILSON, RAO_SCOTT)),
    "wilson-bound": Method(
        "Wilson's interval for the rows of the scarcer class, as a bound where the sample shows no variation.",
        (WILSON,),
    ),
    "delong": Method(
        "DeLong's variance of the area under the ROC curve, or of the difference of two, with a normal "
        "interval and test.",
        (DELONG,),
    ),
    "logit-delong": Method(
        "A normal interval for the log odds of the area under the ROC curve, with DeLong's variance.",
        (DELONG, QIN_HOTILOVAC),
    ),
    "logit-delta": Method(
        "A normal interval for the log odds of the metric within its range, with the variance by "
        "linearization, or by the jackknife for an average over classes.",
        (BINDER,),
    ),
    "log-delta": Method(
        "A normal interval for the logarithm of the metric, with the variance by linearization.", (BINDER,)
    ),
    "sandwich": Method(
        "Student's interval, with the variance by linearization (the sandwich estimate).", (BINDER,)
    ),
    "bootstrap": Method(
        "The percentile bootstrap, in which each case or cluster is drawn a Poisson number of times.",
        (EFRON,),
    ),
    # Intervals with this project's guards
    "wilson-effective": _own(
        f"Wilson's interval {_EFFECTIVE}, drawn toward the effective number of rows where events are few.",
        WILSON,
        RAO_SCOTT,
    ),
    "clopper-pearson-effective": _own(
        f"The Clopper-Pearson interval {_EFFECTIVE}, drawn toward the effective number of rows where events are few.",
        CLOPPER_PEARSON,
        RAO_SCOTT,
    ),
    "mover-wilson": _own(f"Wilson's {_RECOVERED}", NEWCOMBE, ZOU_DONNER),
    "mover-clopper-pearson": _own(f"Clopper-Pearson {_RECOVERED}", CLOPPER_PEARSON, ZOU_DONNER),
    "guarded-delong": _own(
        "The logit interval with DeLong's variance and Student's t, extended toward 0.5 for the share of "
        "badly ranked rows that a sample of this size could miss.",
        DELONG,
        QIN_HOTILOVAC,
    ),
    "guarded-precision": _own(
        f"Wilson's interval for average precision {_EFFECTIVE}, extended downward for badly ranked rows that "
        "the sample could miss.",
        WILSON,
        BOYD,
    ),
    "wilson-scaled": _own(f"Wilson's interval over the metric's range, {_EFFECTIVE}.", WILSON, BINDER),
    "wilson-queries": _own(
        "Wilson's interval over the attainable range, at the size that matches the variance between queries, "
        "with Student's t.",
        WILSON,
    ),
    "wilson-brier": _own(
        f"Wilson's interval for the Brier score {_EFFECTIVE}, with an allowance for unseen mistakes on the upper side.",
        WILSON,
        BINDER,
    ),
    "wilson-gap": _own(
        f"Wilson's interval {_EFFECTIVE}, with the lower limit reduced for the bias of a maximum.",
        WILSON,
        BINDER,
    ),
    "score-loss": _own(
        "A score interval for a mean loss, in which the variance grows in step with the mean.", BINDER
    ),
    "wald-binned": _own("A normal interval, with the lower limit reduced for the noise in the bins.", BINDER),
    "wald-spline": _own(
        "A normal interval, with the lower limit reduced for the noise in the spline.", BINDER
    ),
    "wilson-ratio": _own(
        f"Wilson's interval for the observed share {_EFFECTIVE}, over the expected share.", WILSON, BINDER
    ),
    "score-skill": _own(
        "A score interval for the ratio of the two Brier scores, with the variance by linearization and an "
        "allowance for one unseen mistake.",
        BINDER,
    ),
    "woodruff-wilson": _own(
        "Woodruff's limits for the estimated threshold, read off the ROC curve, squared and added to Wilson's "
        "limits at that threshold.",
        WOODRUFF,
        WILSON,
        ZOU_DONNER,
    ),
    # Further parts of a name
    AVERAGED: _own(
        "The interval also covers the bias that rare and missing classes give an average, as the jackknife "
        "and the classes of one row suggest it.",
        QUENOUILLE,
        BURNHAM_OVERTON,
    ),
    CLUSTERED: _own(
        "The size is divided by a design effect, which blends the leave-one-cluster-out jackknife with an "
        "analysis of variance and allows for few clusters and few events.",
        RAO_SCOTT,
        MACKINNON,
    ),
    JACKKNIFED: Method(
        "The variance is that of the leave-one-cluster-out jackknife of the linearized metric, with Student's"
        " t on the effective number of clusters less one.",
        (RAO_SCOTT, MACKINNON),
    ),
    SELECTED: _own(
        "The level is raised until the intervals of all the models that could have come first hold at once, "
        "given the correlation of their errors.",
        DUNNETT,
    ),
    # Differences between models
    "mcnemar": Method(
        "McNemar's test with no continuity correction, and Tango's score interval.", (MCNEMAR, TANGO)
    ),
    "mcnemar-exact": _own(
        "The exact form of McNemar's test, and Tango's score interval, widened where it would contradict the test.",
        MCNEMAR,
        TANGO,
    ),
    "mcnemar-effective": _own(
        "McNemar's statistic on each unit's net weighted gain, and an interval that covers both Student's and Tango's.",
        MCNEMAR,
        TANGO,
    ),
    "influence": Method(
        "A normal interval and test of the paired difference, with the variance by linearization.", (BINDER,)
    ),
    "paired-t": Method("Student's paired interval and test, over the queries.", (STUDENT,)),
    "influence-padded": _own(
        "A normal interval and test of the paired difference, with the variance by linearization, raised for "
        "disagreements that the sample could miss.",
        BINDER,
    ),
    "influence-t": _own(
        "Student's interval and test of the paired difference, with the variance by linearization and degrees"
        " of freedom from the scarcer class.",
        BINDER,
    ),
    "threshold-t": _own(
        "Student's interval and test of the paired difference, with a linearization that allows for both "
        "estimated thresholds, and degrees of freedom from the rows near them.",
        BINDER,
    ),
    "delong-padded": _own(
        "DeLong's paired test of an average over classes, with the variance raised for classes of one row.",
        DELONG,
    ),
    "delong-t": _own(
        "DeLong's paired statistic against Student's t, with degrees of freedom from the scarcer class.",
        DELONG,
    ),
    "mover": Method(
        "The two models' or slices' own intervals, squared and added as if independent.", (ZOU_DONNER,)
    ),
    # Gaps between slices
    "newcombe": Method(
        "Newcombe's hybrid score interval for a difference of two proportions, and the test that inverts it.",
        (NEWCOMBE,),
    ),
    "delong-unpaired": Method(
        "DeLong's variances of two independent areas under the ROC curve, with Welch's interval and test.",
        (DELONG,),
    ),
    "scan": _own(
        "A likelihood-ratio test of the slice against the rest, divided by the design effect, with Bonferroni's "
        "correction of the test and the interval for all the slices that were searched.",
        RAO_SCOTT,
    ),
    # Averages over folds and runs
    "folds": _own(
        "The variance from the rows is multiplied by Nadeau and Bengio's factor for the overlap of the "
        "training sets, and any excess between folds is added.",
        NADEAU_BENGIO,
    ),
    "runs": _own(
        "The margin from the rows and Student's margin for the variance between runs are squared and added.",
        BANERJEE,
    ),
    "nadeau-bengio": Method("The corrected resampled t interval and test, over the folds.", (NADEAU_BENGIO,)),
    "obuchowski-rockette": Method(
        "The Obuchowski-Rockette interval and test with Hillis's degrees of freedom, with runs as readers.",
        (OBUCHOWSKI_ROCKETTE, HILLIS),
    ),
}
