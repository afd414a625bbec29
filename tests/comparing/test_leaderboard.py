"""Order and values against scikit-learn, contenders against `compare`, and critical values against Dunnett's."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal, run
from model_outputs import KINDS, by_scikit_learn, half_width, problem, repeated
from scipy import special, stats

import fourfold as ff
from fourfold.uncertainty.selection import Race


def graded(skills, rows=400, seed=0):
    random = np.random.default_rng(seed)
    truth, hard = random.random(rows) < 0.4, random.normal(size=rows)
    return truth, {
        f"m{number}": special.expit(skill * (truth - 0.5) + hard + 0.5 * random.normal(size=rows))
        for number, skill in enumerate(skills)
    }


def race(values, correlation):
    covariance = np.full((len(values),) * 2, correlation) + (1 - correlation) * np.eye(len(values))

    def lead(model, rival, level):
        return (
            (values[rival] - values[model]) / stats.norm.isf((1 - level) / 2) / math.sqrt(2 - 2 * correlation)
        )

    return Race(np.array(values), covariance, lead, 0.95, 0)


def normal_maximum(count, correlation, bar, two_sided):
    """The chance that no one of some equally correlated normal values passes a bar, by quadrature."""
    shared, weights = special.roots_hermitenorm(80)
    below = [
        stats.norm.cdf((end - math.sqrt(correlation) * shared) / math.sqrt(1 - correlation))
        for end in (bar, -bar)
    ]
    return np.average((below[0] - two_sided * below[1]) ** count, weights=weights)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
@pytest.mark.parametrize("count", [3, 40])
def test_the_intervals_hold_together_at_the_level(count, correlation):
    level = race([0.0] * count, correlation).joint_level(list(range(count)))
    held = normal_maximum(count, correlation, stats.norm.isf((1 - level) / 2), two_sided=True)
    assert held == pytest.approx(0.95, abs=0.004)


@pytest.mark.parametrize(("rivals", "dunnett"), [(2, 2.212), (5, 2.511), (9, 2.686)])
def test_a_contender_is_within_dunnetts_critical_value(rivals, dunnett):
    assert normal_maximum(rivals, 0.5, dunnett, two_sided=False) == pytest.approx(0.975, abs=2e-4)
    for gap, expected in ((dunnett - 0.03, True), (dunnett + 0.03, False)):
        assert race([0.0] * rivals + [-gap * math.sqrt(2)], 0).is_contender(rivals) is expected


@KINDS
def test_values_and_order_are_scikit_learns(kind):
    columns, argument, metric, draw = problem(kind, 200)
    models = {name: draw() for name in "abcd"}
    weights = np.random.default_rng(1).uniform(1, 3, 40).repeat(5)
    given = columns | {argument: models, "cluster": np.arange(200) // 10, "metrics": [metric]}
    if kind == "queries":
        weights = np.ones(200)
    board = ff.leaderboard(**given, weights=None if kind == "queries" else weights)
    expected = {name: by_scikit_learn(kind, columns["y_true"], own, weights) for name, own in models.items()}
    assert list(board) == sorted(expected, key=expected.get, reverse=True)
    assert {name: own[metric].value for name, own in board.items()} == pytest.approx(expected)
    assert board.best == board.contenders[0] == max(expected, key=expected.get)


@KINDS
@pytest.mark.parametrize("design", ["rows", "clusters", "folds", "runs", "repeated folds"])
def test_of_two_models_the_loser_is_a_contender_unless_compare_tells_them_apart(kind, design):
    columns, argument, metric, draw = problem(kind, 300, seed=3)
    runs = 3 if design in ("runs", "repeated folds") else 1
    columns |= {} if design in ("rows", "folds") else {"cluster": np.arange(300) // 10}
    columns |= {"fold": np.arange(300) // 60} if "folds" in design else {}
    models = {name: np.concatenate([draw() for _ in range(runs)]) for name in "ab"}
    given = (repeated(columns, runs) if runs > 1 else columns) | {argument: models, "metrics": [metric]}
    compared = ff.compare(**given)
    z = stats.norm.isf(compared["b"][metric].p_value / 2)
    for factor, contenders in ((0.85, 1), (1.15, 2)):
        board = ff.leaderboard(**given, level=2 * stats.norm.cdf(factor * z) - 1)
        assert len(board.contenders) == contenders
        assert all(board[name][metric].value == own[metric].value for name, own in compared.models.items())


def test_the_luck_of_runs_keeps_a_model_in_contention():
    truth, drawn = graded([1.0, 2.0, 1.6, 0.9, 1.7, 0.9], rows=3000)
    outputs = list(drawn.values())
    models = {"a": np.concatenate(outputs[:3]), "b": np.concatenate(outputs[3:])}
    given = repeated({"y_true": truth, "cluster": np.arange(3000)}, 3)
    board = ff.leaderboard(**given, y_score=models)
    assert board.contenders == ["a", "b"]
    assert "Averaged over 3 runs" in str(board)
    assert "Training the models again" not in str(board)
    assert len(board.to_dict()["trainings"]) == 3
    pooled = ff.leaderboard(**given | {"run": None}, y_score=models)
    assert pooled.contenders == ["a"]
    assert "Training the models again" in " ".join(str(pooled).split())


def test_only_close_rivals_widen_the_winners_interval():
    truth, far = graded([4, 0.5, 0.4, 0.3])
    board = ff.leaderboard(truth, y_score=far)
    assert board.contenders == ["m0"]
    assert board["m0"]["roc_auc"] == ff.evaluate(truth, y_score=far["m0"])["roc_auc"]
    truth, equal = graded([1] * 20)
    board = ff.leaderboard(truth, y_score=equal)
    alone = ff.evaluate(truth, y_score=equal[board.best])["roc_auc"]
    bonferroni = stats.norm.isf(0.025 / 20) / stats.norm.isf(0.025)
    assert 1.2 < half_width(board[board.best]["roc_auc"]) / half_width(alone) < bonferroni


def test_copies_of_a_model_tie_and_cost_nothing():
    truth, models = graded([1])
    board = ff.leaderboard(truth, y_score=dict.fromkeys("cab", models["m0"]))
    assert board.contenders == ["a", "b", "c"]
    assert [each["rank"] for each in board.to_dict()["models"].values()] == [1, 1, 1]
    assert board.to_dict()["joint_level"] == 0.95


def test_the_order_of_the_input_changes_nothing():
    truth, models = graded([1, 1.1, 1.2, 1.3, 0.6])
    one, other = (ff.leaderboard(truth, y_score=dict(each)) for each in (models, reversed(models.items())))
    assert list(one) == list(other)
    assert str(one) == str(other)


def test_a_loss_ranks_the_lowest_first_and_an_undefined_value_comes_last():
    truth, models = graded([0.5, 3])
    assert ff.leaderboard(truth, y_score=models, metrics=["log_loss", "f1"]).best == "m1"
    board = ff.leaderboard(truth, y_score={"a": np.zeros(400), **models}, metrics=["precision"])
    assert list(board) == ["m1", "m0", "a"]
    assert "a" not in board.contenders


def test_the_meaning_of_the_rows_is_that_of_compare():
    truth, models = graded([1, 2])
    board = ff.leaderboard(truth, y_score=models | {"m1": -models["m1"]}, score_type={"m1": "lower"})
    assert board["m1"]["roc_auc"].value == pytest.approx(ff.roc_auc(truth, models["m1"]))
    answers = {"a": [1, 1, 0, 1, 9, 0], "b": [1, 1, 0, 0, 1, 0]}
    board = ff.leaderboard([1, 1, 0, 0, 1, -1], answers, abstain=9, ignore=-1)
    assert (board.metric, board.best) == ("accuracy", "b")
    assert (board["a"]["accuracy"].value, board["a"]["answer_rate"].value) == (0.75, 0.8)


def test_in_a_comparison_an_interval_stands_beside_the_p_value_that_agrees_with_it():
    truth, models = graded(np.linspace(1, 1.2, 20))
    result = ff.compare(truth, y_score=models, metrics=["roc_auc"])
    name = next(n for n, own in result.items() if own["roc_auc"].raw_p_value < 0.05 < own["roc_auc"].p_value)
    found = result[name]["roc_auc"]
    alone, corrected = f"{found.raw_p_value:.2g}", f"{found.p_value:.2g}"
    assert "on roc_auc once the number of challengers is allowed for" in result.verdicts[name]
    assert (
        f"{found.high:+.4f}, p = {alone}; corrected for 19 challengers, p = {corrected})"
        in result.verdicts[name]
    )
    assert str(found).endswith(f"p = {alone} alone, p = {corrected} corrected")
    assert [alone, corrected] in [line.split()[-2:] for line in str(result).splitlines()]


def test_a_verdict_is_about_these_trained_models_unless_they_were_trained_again_or_never():
    truth, models = graded([1, 2])
    cases = ({}, {"fold": np.arange(400) % 4}, {"score_type": "higher"})
    verdicts = [ff.compare(truth, y_score=models, **options).verdicts["m1"] for options in cases]
    assert [each.endswith("Training the models again could change this.") for each in verdicts] == [
        True,
        False,
        False,
    ]


def test_thirty_models_fit_one_screen_and_more_are_counted():
    truth, models = graded(np.linspace(0.5, 1.5, 45))
    lines = str(ff.leaderboard(truth, y_score=dict(list(models.items())[:30]))).splitlines()
    assert len(lines) <= 42
    assert max(map(len, lines)) <= 100
    board = ff.leaderboard(truth, y_score=models)
    assert "Not shown: 15 more models" in str(board)
    assert all(name in board.to_html() for name in models)
    assert len(board.to_pandas()) == 45


def test_every_view_keeps_names_as_text():
    from matplotlib.figure import Figure

    truth, models = graded([2, 1])
    board = ff.leaderboard(truth, y_score=dict(zip(["<b>x</b>", "$a^$|[red]"], models.values(), strict=True)))
    assert "<b>x</b>" not in board.to_html()
    assert "&lt;b&gt;x" in board.to_html()
    assert "$a^$|[red]" in str(board)
    assert str(pickle.loads(pickle.dumps(board))) == str(board)
    assert json.loads(json.dumps(board.to_dict(), allow_nan=False))["best"] == "<b>x</b>"
    axes = board.plot(ax=Figure().subplots())
    drawn = [x for line in axes.lines if line.get_gid() == "model" for x in line.get_xdata()]
    assert drawn == [own["roc_auc"].value for own in board.values()]
    axes.figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_score": {"a": [0.1, 0.9]}}, "two or more models"),
        ({"y_score": {str(n): [0.1, 0.9] for n in range(1001)}}, "up to 1,000 models"),
        ({"metrics": ["calibration_slope"]}, "higher or a lower"),
        ({"y_true": [1, 1]}, "undefined for every model"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.leaderboard(**{"y_true": [0, 1], "y_score": {"a": [0.1, 0.9], "b": [0.4, 0.6]}} | options)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """One wide file, and a shuffled file for each model. Gives the result of the same rows in memory."""
    monkeypatch.chdir(tmp_path)
    truth, models = graded([1, 1.1, 2], rows=120)
    frame = pd.DataFrame({"id": range(120), "y": truth.astype(int), "split": np.arange(120) % 3, **models})
    frame.to_csv("wide.csv", index=False)
    frame[["id", "y"]].to_csv("truth.csv", index=False)
    (tmp_path / "runs").mkdir()
    for seed, name in enumerate(models):
        own = frame[["id", "y", "split", name]].rename(columns={name: "p"})
        own.sample(frac=1, random_state=seed).to_csv(f"runs/{name}.csv", index=False)
    return lambda **options: ff.leaderboard(truth, y_score=models, **options)


def figures(data):
    return {
        (name, field): own["metrics"]["roc_auc"][field]
        for name, own in data["models"].items()
        for field in ("value", "low", "high")
    }


@pytest.mark.parametrize(
    "line",
    [
        "wide.csv --label y --score m0,m1 --score m2",
        "wide.csv --label y --score 'm*'",
        "runs/*.csv --on id --label y --score p",
        "truth.csv --join 'runs/*.csv' --on id --label y --score p",
    ],
)
def test_columns_patterns_and_files_agree(saved, line):
    found = as_json(f"leaderboard {line}")
    assert figures(found) == pytest.approx(figures(saved().to_dict()))
    assert found["contenders"] == saved().contenders


def test_files_in_the_library_and_folds_on_the_command_line(saved):
    expected = pytest.approx(figures(saved(fold=np.arange(120) % 3).to_dict()))
    assert (
        figures(ff.leaderboard("y", y_score="p", fold="split", data="runs/*.csv", on="id").to_dict())
        == expected
    )
    assert figures(as_json("leaderboard wide.csv --label y --score 'm*' --fold split")) == expected


def test_files_that_do_not_match_are_named(saved):
    line, own = "leaderboard runs/*.csv --on id --label y --score p", pd.read_csv("runs/m1.csv")
    own[1:].to_csv("runs/m1.csv", index=False)
    assert "m1.p" in refusal(line)
    assert as_json(line, "--missing", "drop")["rows"] == 119
    own.assign(y=1 - own.y).to_csv("runs/m1.csv", index=False)
    assert "disagree on 'y'" in refusal(line)


def test_the_command_writes_a_page_and_a_plot(saved, tmp_path):
    run("leaderboard wide.csv --label y --score 'm*' --html board.html --plot board.svg")
    assert "m2" in (tmp_path / "board.html").read_text()
    assert "<svg" in (tmp_path / "board.svg").read_text()
    assert "wide.csv" in refusal("leaderboard wide.csv --label y --score 'm*' --html wide.csv")


@pytest.mark.parametrize("design", ["plain", "weights", "cluster", "fold"])
@pytest.mark.parametrize("metric", ["accuracy", "precision", "roc_auc", "average_precision"])
def test_two_models_contend_unless_compare_tells_them_apart(metric, design):
    verdicts = set()
    for random in map(np.random.default_rng, range(25)):
        truth = np.arange(60) % 2
        models = {
            name: special.expit(random.normal(skill * (truth - 0.5)))
            for name, skill in (("a", 1), ("b", 2.4))
        }
        given = {
            "weights": random.uniform(1, 3, 60),
            "cluster": np.arange(60) // 4,
            "fold": np.arange(60) // 20,
        }
        options = {"y_score": models, "metrics": [metric]} | {k: v for k, v in given.items() if k == design}
        verdicts.add(is_clear := ff.compare(truth, **options)["b"][metric].p_value < 0.05)
        assert len(ff.leaderboard(truth, **options).contenders) == 2 - is_clear
    assert False in verdicts


def test_net_benefits_at_two_thresholds_are_paired_row_by_row():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=500)
    scores, cuts = special.expit(random.normal(truth - 0.5, size=(2, 500))), np.array([[0.2], [0.7]])
    gains = np.diff((scores >= cuts) * np.where(truth, 1, -cuts / (1 - cuts)), axis=0)
    models, thresholds = dict(zip("ab", scores, strict=True)), {"a": 0.2, "b": 0.7}
    found = ff.compare(truth, y_score=models, threshold=thresholds, interval="published")["b"]["net_benefit"]
    assert found.high - found.value == pytest.approx(1.959964 * gains.std() / math.sqrt(500))
