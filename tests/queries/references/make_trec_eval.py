"""Freezes the answers of trec_eval -c. It needs pytrec_eval-terrier, and tests/support on the path."""

import json
from pathlib import Path

import pytrec_eval
from trec_cases import LEVELS, MEASURES, SEEDS, trec_case

answers = {"pytrec_eval": pytrec_eval.__version__}
for seed in SEEDS:
    qrels, run = trec_case(seed)
    for level in LEVELS:
        by_query = pytrec_eval.RelevanceEvaluator(qrels, set(MEASURES.values()), level).evaluate(run).values()
        # -c divides by all the judged queries, with results or without.
        answers[f"{seed} {level}"] = {
            name: sum(each[name] for each in by_query) / len(qrels) for name in MEASURES.values()
        }
Path(__file__).with_name("trec_eval.json").write_text(json.dumps(answers, indent=1) + "\n")
