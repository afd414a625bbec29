"""Writes the logs beside it with each harness's mock model, and in printed.json what the harness reported.

Run it where lm-eval and inspect-ai are installed. The tests need neither. Made with lm-eval 0.4.13 and Inspect 0.3.299.
"""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import inspect_ai.log
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, includes, scorer
from inspect_ai.solver import solver

HERE = Path(__file__).parent.resolve()
SUMS = [
    {"question": f"{n} + {n}", "choices": [f"{2 * n}", f"{n}00", "0"], "even": n % 2 == 0}
    for n in range(1, 13)
]
CHOICE = {
    "output_type": "multiple_choice",
    "doc_to_choice": "choices",
    "doc_to_target": 0,
    "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
}
WRITTEN = {
    "output_type": "generate_until",
    "doc_to_target": "{{'lol' if even else 'l'}}",
    "generation_kwargs": {"until": ["."]},
    "metric_list": [{"metric": "exact_match"}],
    "filter_list": [
        {
            "name": name,
            "filter": [{"function": "regex", "regex_pattern": pattern}, {"function": "take_first"}],
        }
        for name, pattern in {"whole": "(.+)", "vowel": "(o)"}.items()
    ],
}


def lm_eval(printed):
    Path("sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in SUMS))
    Path("tasks").mkdir()
    shared = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "sums.jsonl"}}}
    shared |= {"test_split": "test", "doc_to_text": "question"}
    for task, own in {"sums": CHOICE, "sums_written": WRITTEN}.items():
        Path(f"tasks/{task}.yaml").write_text(json.dumps({"task": task} | shared | own))
    for seed, (model, tasks) in enumerate(
        {"lab/a": "sums,sums_written", "lab/b": "sums", "lab/c": "sums"}.items()
    ):
        flags = f"--model dummy --model_args pretrained={model} --tasks {tasks} --include_path tasks --seed {seed}"
        subprocess.run(
            [sys.executable, "-m", "lm_eval", *flags.split(), "--log_samples", "--output_path", "lm-eval"],
            check=True,
            env=os.environ | {"HF_DATASETS_OFFLINE": "1"},
        )
    for path in Path("lm-eval").glob("*/results_*.json"):
        results = json.loads(path.read_text())
        printed[results["model_name"]] = results["results"]
        # The rest describes the machine.
        path.write_text(
            json.dumps({key: results[key] for key in ("results", "model_name", "model_name_sanitized")})
        )
    shutil.copytree("lm-eval", HERE / "lm-eval")


@solver
def guess(skill, broken=()):
    async def solve(state, generate):
        if (state.sample_id, state.epoch) in broken:
            raise RuntimeError("The tool timed out.")
        is_right = random.Random(f"{skill} {state.sample_id} {state.epoch}").random() < skill
        state.output.completion = state.target.text if is_right else "no idea"
        return state

    return solve


@scorer(metrics={"*": [accuracy()]})
def rubric():
    async def score(state, target):
        return Score(
            value={"tone": "CPIN"[(state.sample_id + state.epoch) % 4], "short": state.sample_id < 3}
        )

    return score


def save(log, name):
    """As Inspect writes it, but for the tracebacks, which name this machine's folders."""
    whole = inspect_ai.log.read_eval_log(log.location)
    for each in [whole, *whole.samples, *(event for sample in whole.samples for event in sample.events)]:
        if error := getattr(each, "error", None):
            error.traceback = error.traceback_ansi = ""
    inspect_ai.log.write_eval_log(whole, str(HERE / name))


def inspect(printed):
    samples = [
        Sample(row["question"], target=row["choices"][0], metadata={"even": row["even"]}) for row in SUMS[:6]
    ]
    runs = {
        "small.eval": ("small", guess(0.4), includes(), 3),
        "large.eval": ("large", guess(0.8), includes(), 2),
        "broken.eval": ("broken", guess(0.6, [(2, 1), (2, 2), (5, 2)]), includes(), 2),
        "scorers.json": ("small", guess(0.5), [includes(), rubric()], 1),
        "best.eval": ("small", guess(0.4), includes(), inspect_ai.Epochs(3, ["pass_at_2", "max", "mode"])),
    }
    for name, (model, answer, scorers, epochs) in runs.items():
        task = inspect_ai.Task(samples, solver=answer, scorer=scorers, epochs=epochs, name="sums")
        (log,) = inspect_ai.eval(
            task,
            model=f"mockllm/{model}",
            log_format=name.partition(".")[2],
            fail_on_error=False,
            display="none",
        )
        printed[name] = {
            f"{each.name},{each.reducer}": each.metrics["accuracy"].value for each in log.results.scores
        }
        save(log, name)
    task = inspect_ai.Task(samples, solver=guess(0.5, [(3, 1)]), scorer=includes(), name="sums")
    (log,) = inspect_ai.eval(task, model="mockllm/small", max_samples=1, display="none")
    save(log, "stopped.eval")


if __name__ == "__main__":
    shutil.rmtree(HERE / "lm-eval", ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        lm_eval(printed := {})
        inspect(printed)
    (HERE / "printed.json").write_text(json.dumps(printed, indent=1) + "\n")
