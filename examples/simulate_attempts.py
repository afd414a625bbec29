"""Writes base.csv and tuned.csv: two simulated agents' attempts at coding tasks, which pass or fail."""

import random

rng = random.Random(0)
tasks = [(rng.choice(["python", "rust", "sql"]), rng.betavariate(0.6, 0.6)) for _ in range(300)]
for path, attempts in (("base.csv", 4), ("tuned.csv", 3)):
    with open(path, "w") as file:
        print("task,language,trial,result", file=file)
        for number, (language, ease) in enumerate(tasks):
            chance = ease if path == "base.csv" else ease**3 if language == "sql" else ease**0.35
            for trial in range(attempts):
                print(
                    number, language, trial, "pass" if rng.random() < chance else "fail", sep=",", file=file
                )
