"""Writes the simulated search log of docs/guides/search.md into clicks/, a Parquet file for each day."""

from pathlib import Path

import duckdb
import numpy as np

random = np.random.default_rng(0)
Path("clicks").mkdir(exist_ok=True)
for day in range(3):
    search = np.repeat(np.arange(10_000) + 10_000 * day, 10)
    appeal = random.normal(size=len(search))
    mobile = search % 3 == 0
    log = {
        "search": search,
        "user": search // 5,
        "device": np.where(mobile, "mobile", "desktop"),
        "clicked": appeal + random.normal(size=len(search)) > 1.8,
        "old": appeal + random.normal(0, 1.0, len(search)),
        "new": appeal + random.normal(0, np.where(mobile, 1.2, 0.6)),
    }
    duckdb.sql("FROM log").write_parquet(f"clicks/day{day}.parquet")
