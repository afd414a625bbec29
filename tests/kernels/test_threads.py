import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import oracles
import pytest

import fourfold as ff
from fourfold.kernels import threads

TRUTH, SCORES, WEIGHTS = oracles.sample(0, 600_000)


def answers(_=None):
    return ff.roc_auc(TRUTH, SCORES, weights=WEIGHTS), ff.f1(TRUTH, SCORES > 0.5, weights=WEIGHTS)


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    results = []
    for count in ("1", "2", "7"):
        monkeypatch.setenv("FOURFOLD_THREADS", count)
        results.append((answers(), ff.evaluate(TRUTH, y_score=SCORES, weights=WEIGHTS).to_dict()))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("count", [1, 3])
def test_the_setting_is_the_number_of_threads(count, monkeypatch):
    monkeypatch.setenv("FOURFOLD_THREADS", str(count))
    together = threading.Barrier(count, timeout=60)

    def task(_):
        together.wait()
        return threading.get_ident()

    assert len(set(threads.run(task, 12))) == count


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_affinity_sets_the_default(monkeypatch):
    monkeypatch.delenv("FOURFOLD_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    assert threads.thread_count() == len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert threads.thread_count() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("setting", ["0", "-1", "many"])
def test_a_bad_setting_is_named(setting, monkeypatch):
    monkeypatch.setenv("FOURFOLD_THREADS", setting)
    with pytest.raises(ff.InputError, match="FOURFOLD_THREADS"):
        answers()


def test_a_failure_reaches_the_caller_and_leaves_no_thread():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        threads.run(lambda number: 1 / (number - 5), 100)
    assert threading.active_count() == before


def test_concurrent_callers():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(answers, range(8))) == {answers()}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")  # other libraries in the test process keep threads
def test_a_forked_child_can_use_threads():
    expected, context = answers(), multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(answers()))
    child.start()
    assert queue.get(timeout=120) == expected
    child.join()
