"""Made-up TREC runs and judgements, with ties, gaps on both sides and queries that only one side has."""

import random

SEEDS, LEVELS = range(4), (1, 2)
# Our names, and trec_eval's
MEASURES = {
    "precision_at_k": "P_5",
    "recall_at_k": "recall_5",
    "mean_average_precision": "map",
    "mrr": "recip_rank",
    "ndcg_at_k": "ndcg_cut_5",
    "ndcg": "ndcg",
}


def trec_case(seed):
    """The grades and the scores, by query and document. Only random() is used, whose numbers never change."""
    draw = random.Random(seed).random
    # As text, 10 comes before 9.
    documents = [f"{'D-' * (seed % 2)}{number}" for number in range(1, 25)]
    grades = [-2, 0, 0, 0, 1, 1, 2, 3]
    qrels = {
        str(query): {name: grades[int(draw() * 8)] * (query != 3) for name in documents if draw() < 0.5}
        for query in range(1, 12)
    }
    run = {
        str(query): {name: round(draw() * 6) / 2 - 1 for name in documents[: 3 * query] if draw() < 0.7}
        for query in range(2, 14)
    }
    return qrels, run
