"""GECA's time on SCAN, on growing inputs, and on natural sentences. Give the folder that holds scan/ and text/."""

import gzip
import random
import sys
import time
from pathlib import Path

import pandas as pd
from record import Results, spread, table

from safeaug.text import geca

REPEATS = 5
CELLS = [
    {"corpus": "addprim_jump"},
    {"corpus": "template_around_right"},
    {"corpus": "addprim_jump", "size": 1467},
    *({"corpus": "addprim_jump", "dialects": count, "marked": True} for count in (1, 10)),
    {"corpus": "addprim_jump", "dialects": 10},
    *({"corpus": "one template", "size": size} for size in (10_000, 100_000)),
    *({"corpus": "banking77", "size": size} for size in (1000, 10_000)),
    {"corpus": "sst2"},
    {"corpus": "sst2", "spans": 1, "length": 2, "window": 2, "frequency": 20, "limit": 5000},
]


def examples(corpus, size, dialects, marked):
    """Each dialect has words of its own. Their bare verbs share a template, unless inputs are `marked` by dialect."""
    if corpus == "one template":
        return [f"please send the parcel to customer{at} today" for at in range(size)]
    if (path := Path(sys.argv[1], "text", f"{corpus}_train.csv.gz")).exists():
        return pd.read_csv(path)["text"].sample(frac=1, random_state=0).tolist()[:size]
    with gzip.open(Path(sys.argv[1], "scan", f"{corpus}_train.tsv.gz"), "rt") as file:
        lines = random.Random(0).sample(lines := list(file), size or len(lines))
    pairs = [[side.split() for side in ("mark " * marked + line).split("\t")] for line in lines]
    return [
        tuple(" ".join(word + "'" * dialect for word in side) for side in pair)
        for dialect in range(dialects)
        for pair in pairs
    ]


def measure(corpus, size=None, dialects=1, marked=False, **options):
    given, seconds = examples(corpus, size, dialects, marked), []
    for _ in range(REPEATS):
        started = time.process_time()
        made = geca(given, **options)
        seconds.append(time.process_time() - started)
    return {"given": len(given), "made": len(made), "cpu_seconds": seconds}


if __name__ == "__main__":
    results, rows = Results("geca", "numpy"), []
    for cell in CELLS:
        found = results.cell(cell, measure)
        settings = ", ".join(f"{name} {value}" for name, value in cell.items() if name != "size")
        rows.append([settings, f"{found['given']:,}", f"{found['made']:,}", spread(found["cpu_seconds"], digits=2)])
    print(table(["input", "examples", "new", "CPU seconds"], rows))
