"""What each name in an estimate's or a difference's `method` stands for, and what to cite for it.

A name may have further parts after a plus sign, as in "half-row+clusters". Each part has an entry here.
"""

from typing import NamedTuple

AVERAGED, CLUSTERED, JACKKNIFED = "bias", "clusters", "jackknife"
NOISE, QUANTILE, SELECTED = "noise", "woodruff", "max-t"


class Method(NamedTuple):
    description: str  # one sentence
    references: tuple[str, ...]
    published: bool = True  # False if this project has changed or added to what the references describe


BANERJEE = (
    "Banerjee (1961). On confidence interval for two-means problem based on separate estimates of "
    "variances and tabulated values of t-table. Sankhya A 23, 359-378."
)
HILLIS = (
    "Hillis (2007). A comparison of denominator degrees of freedom methods for multiple observer ROC "
    "analysis. Statistics in Medicine 26, 596-619. doi:10.1002/sim.2532"
)
NADEAU_BENGIO = (
    "Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52, 239-281. "
    "doi:10.1023/A:1024068626366"
)
OBUCHOWSKI_ROCKETTE = (
    "Obuchowski and Rockette (1995). Hypothesis testing of diagnostic accuracy for multiple readers and "
    "multiple tests: an ANOVA approach with dependent observations. Communications in Statistics - "
    "Simulation and Computation 24, 285-308. doi:10.1080/03610919508813243"
)
CLOPPER_PEARSON = (
    "Clopper and Pearson (1934). The use of confidence or fiducial limits illustrated in the case of the "
    "binomial. Biometrika 26, 404-413. doi:10.1093/biomet/26.4.404"
)
DELONG = (
    "DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated receiver "
    "operating characteristic curves: a nonparametric approach. Biometrics 44, 837-845. "
    "doi:10.2307/2531595"
)
DUNNETT = (
    "Dunnett (1955). A multiple comparison procedure for comparing several treatments with a control. "
    "Journal of the American Statistical Association 50, 1096-1121. doi:10.1080/01621459.1955.10501294"
)
EFRON = (
    "Efron (1979). Bootstrap methods: another look at the jackknife. Annals of Statistics 7, 1-26. "
    "doi:10.1214/aos/1176344552"
)
HOLM = (
    "Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6, 65-70."
)
BINDER = (
    "Binder (1983). On the variances of asymptotically normal estimators from complex surveys. "
    "International Statistical Review 51, 279-292. doi:10.2307/1402588"
)
BURNHAM_OVERTON = (
    "Burnham and Overton (1979). Robust estimation of population size when capture probabilities vary "
    "among animals. Ecology 60, 927-936. doi:10.2307/1936861"
)
MACKINNON = (
    "MacKinnon, Nielsen and Webb (2023). Fast and reliable jackknife and bootstrap methods for "
    "cluster-robust inference. Journal of Applied Econometrics 38, 671-694. doi:10.1002/jae.2969"
)
MCNEMAR = (
    "McNemar (1947). Note on the sampling error of the difference between correlated proportions or "
    "percentages. Psychometrika 12, 153-157. doi:10.1007/BF02295996"
)
NEWCOMBE = (
    "Newcombe (1998). Interval estimation for the difference between independent proportions: comparison "
    "of eleven methods. Statistics in Medicine 17, 873-890. "
    "doi:10.1002/(SICI)1097-0258(19980430)17:8<873::AID-SIM779>3.0.CO;2-I"
)
QIN_HOTILOVAC = (
    "Qin and Hotilovac (2008). Comparison of non-parametric confidence intervals for the area under the "
    "ROC curve of a continuous-scale diagnostic test. Statistical Methods in Medical Research 17, "
    "207-221. doi:10.1177/0962280207087173"
)
QUENOUILLE = (
    "Quenouille (1956). Notes on bias in estimation. Biometrika 43, 353-360. doi:10.1093/biomet/43.3-4.353"
)
RAO_SCOTT = (
    "Rao and Scott (1992). A simple method for the analysis of clustered binary data. Biometrics 48, "
    "577-585. doi:10.2307/2532311"
)
STUDENT = "Student (1908). The probable error of a mean. Biometrika 6, 1-25. doi:10.1093/biomet/6.1.1"
TANGO = (
    "Tango (1998). Equivalence test and confidence interval for the difference in proportions for the "
    "paired-sample design. Statistics in Medicine 17, 891-908. "
    "doi:10.1002/(SICI)1097-0258(19980430)17:8<891::AID-SIM780>3.0.CO;2-B"
)
WILSON = (
    "Wilson (1927). Probable inference, the law of succession, and statistical inference. Journal of the "
    "American Statistical Association 22, 209-212. doi:10.1080/01621459.1927.10502953"
)
WOODRUFF = (
    "Woodruff (1952). Confidence intervals for medians and other position measures. Journal of the "
    "American Statistical Association 47, 635-646. doi:10.1080/01621459.1952.10483443"
)
ZOU_DONNER = (
    "Zou and Donner (2008). Construction of confidence limits about effect measures: a general approach. "
    "Statistics in Medicine 27, 1693-1702. doi:10.1002/sim.3095"
)


FAY_FEUER = (
    "Fay and Feuer (1997). Confidence intervals for directly standardized rates: a method based on the "
    "gamma distribution. Statistics in Medicine 16, 791-801."
)
GART = (
    "Gart and Nam (1988). Approximate interval estimation of the ratio of binomial parameters: a review "
    "and corrections for skewness. Biometrics 44, 323-338. doi:10.2307/2531848"
)
LUMLEY = (
    "Lumley (2004). Analysis of complex survey samples. Journal of Statistical Software 9, 1-19. "
    "doi:10.18637/jss.v009.i08"
)
TIWARI = (
    "Tiwari, Clegg and Zou (2006). Efficient interval estimation for age-adjusted cancer rates. "
    "Statistical Methods in Medical Research 15, 547-569. doi:10.1177/0962280206070621"
)


# Who defined each metric that is not common knowledge
ORIGINS = {
    "roc_auc": (
        "Hanley and McNeil (1982). The meaning and use of the area under a receiver operating characteristic "
        "(ROC) curve. Radiology 143, 29-36."
    ),
    "roc_auc_ovo": (
        "Hand and Till (2001). A simple generalisation of the area under the ROC curve for multiple class "
        "classification problems. Machine Learning 45, 171-186."
    ),
    "partial_auc": (
        "McClish (1989). Analyzing a portion of the ROC curve. Medical Decision Making 9, 190-195."
    ),
    "brier": (
        "Brier (1950). Verification of forecasts expressed in terms of probability. Monthly Weather Review "
        "78, 1-3."
    ),
    "log_loss": "Good (1952). Rational decisions. Journal of the Royal Statistical Society B 14, 107-114.",
    "mcc": (
        "Matthews (1975). Comparison of the predicted and observed secondary structure of T4 phage lysozyme. "
        "Biochimica et Biophysica Acta 405, 442-451."
    ),
    "kappa": (
        "Cohen (1960). A coefficient of agreement for nominal scales. Educational and Psychological "
        "Measurement 20, 37-46."
    ),
    "youden_j": "Youden (1950). Index for rating diagnostic tests. Cancer 3, 32-35.",
    "jaccard": (
        "Jaccard (1912). The distribution of the flora in the alpine zone. New Phytologist 11, 37-50."
    ),
    "calibration_error": (
        "Naeini, Cooper and Hauskrecht (2015). Obtaining well calibrated probabilities using Bayesian "
        "binning. AAAI 29, 2901-2907."
    ),
    "ici": (
        "Austin and Steyerberg (2019). The Integrated Calibration Index (ICI) and related metrics for "
        "quantifying the calibration of logistic regression models. Statistics in Medicine 38, 4051-4065."
    ),
    "net_benefit": (
        "Vickers and Elkin (2006). Decision curve analysis: a novel method for evaluating prediction models. "
        "Medical Decision Making 26, 565-574."
    ),
    **dict.fromkeys(
        ["f1", "fbeta"],
        ("van Rijsbergen (1979). Information Retrieval. 2nd edition, Butterworths."),
    ),
    **dict.fromkeys(
        ["calibration_slope", "calibration_intercept"],
        ("Cox (1958). Two further applications of a model for binary regression. Biometrika 45, 562-565."),
    ),
    **dict.fromkeys(
        ["linear_kappa", "quadratic_kappa"],
        (
            "Cohen (1968). Weighted kappa: nominal scale agreement with provision for scaled disagreement or "
            "partial credit. Psychological Bulletin 70, 213-220."
        ),
    ),
    **dict.fromkeys(
        ["ndcg", "ndcg_at_k"],
        (
            "Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques. ACM Transactions "
            "on Information Systems 20, 422-446."
        ),
    ),
    "pass_at_k": (
        "Chen and others (2021). Evaluating large language models trained on code. arXiv:2107.03374."
    ),
    "pass_all_k": (
        "Yao and others (2024). Tau-bench: a benchmark for tool-agent-user interaction in real-world domains. "
        "arXiv:2406.12045."
    ),
}


def _own(description: str, *references: str) -> Method:
    return Method(description, references, published=False)


METHODS: dict[str, Method] = {
    # Intervals as published
    "wilson": Method("Wilson's score interval, with no continuity correction.", (WILSON,)),
    "clopper-pearson": Method("The exact binomial interval of Clopper and Pearson.", (CLOPPER_PEARSON,)),
    "wilson-rao-scott": Method(
        "Wilson's interval at the number of plain rows that would have the measured variance.",
        (WILSON, RAO_SCOTT),
    ),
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
    "gart": Method(
        "A normal interval for the logarithm of the ratio, with half a row added to each cell of the table.",
        (GART,),
    ),
    # The default
    "half-row": _own(
        "The quantiles of a beta distribution (of a gamma, for a loss) with the variance by linearization, after "
        "half a row that the sample could have missed was added on each side.",
        BINDER,
        FAY_FEUER,
        TIWARI,
    ),
    "whole-row": _own(
        "The quantiles of a beta distribution (of a gamma, for a loss) with the variance by linearization, after "
        "a row that the sample could have missed was added on each side.",
        BINDER,
        FAY_FEUER,
    ),
    # Further parts of a name
    AVERAGED: _own(
        "The interval also covers the bias that rare and missing classes give an average, as the jackknife "
        "and the classes of one row suggest it.",
        QUENOUILLE,
        BURNHAM_OVERTON,
    ),
    NOISE: _own("The lower limit is reduced for the gap that noise alone would give.", BINDER),
    QUANTILE: Method(
        "The interval also covers the metric at Woodruff's limits for the estimated threshold.", (WOODRUFF,)
    ),
    CLUSTERED: _own(
        "The variance is that of the leave-one-cluster-out jackknife, with Student's t on the effective number of "
        "clusters less one for each stratum, and the missed row is multiplied by the design effect.",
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
    "influence": Method(
        "A normal interval and test of the paired difference, with the variance by linearization.", (BINDER,)
    ),
    "paired-t": Method("Student's paired interval and test, over the queries.", (STUDENT,)),
    "half-row-paired": _own(
        "A normal interval and test of the paired difference, with the variance by linearization and that of half a "
        "row which the sample could have missed.",
        BINDER,
        TIWARI,
    ),
    "delong-half-row": _own(
        "DeLong's paired test, and a normal interval with the variance of half a row which the sample could have "
        "missed, unless that would contradict the test.",
        DELONG,
        TIWARI,
    ),
    "mover": Method(
        "The two models' or slices' own intervals, combined by their correlation, which is 0 where none is known.",
        (ZOU_DONNER,),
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
    "change-scan": _own(
        "The best of all steps and a linear trend in the periods' values was tested under Davies's bound for the "
        "search, with a variance no less than the periods' scatter shows, and Holm's correction over the metrics.",
        (
            "Davies (1987). Hypothesis testing when a nuisance parameter is present only under the alternative. "
            "Biometrika 74, 33-43. doi:10.1093/biomet/74.1.33"
        ),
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
