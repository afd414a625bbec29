"""Writes old.jsonl and new.jsonl: simulated answers of two prompts that sort support tickets."""

import json
import random

TOPICS = {"billing": 0.45, "bug": 0.35, "cancel": 0.2}

rng = random.Random(0)
truth = rng.choices(list(TOPICS), list(TOPICS.values()), k=600)
for path, skill, stray_rate in (("old.jsonl", 0.8, 0.1), ("new.jsonl", 0.85, 0.02)):
    with open(path, "w") as file:
        for number, gold in enumerate(truth):
            answer = gold if rng.random() < skill else rng.choices(list(TOPICS))[0]
            if rng.random() < stray_rate:
                (answer,) = rng.choices([answer.title(), f"{answer}.", "refund", "I cannot tell.", None])
            print(json.dumps({"id": number, "gold": gold, "response": {"text": answer}}), file=file)
