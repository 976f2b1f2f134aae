"""The text ops beside nlpaug's: sentences a second, the cold start, and how often a copy's sentiment flips.

python benchmarks/text_ops.py FOLDER    # FOLDER holds {trec6,sst2,banking77}_train.csv.gz and sst2_dev.csv.gz

nlpaug also needs gensim, and NLTK with its WordNet and its tagger. Times are CPU time on one thread.
"""

import gc
import itertools
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from record import Results, table

VECTORS, MASKED = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased"
JUDGE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# The sentences in each round, the target, and nlpaug's aug_p.
OPS = {
    "delete": (1024, 2, 0.1),
    "swap": (1024, 2, 0.1),
    "typo": (1024, 2, 0.1),
    "tfidf": (256, 2, 0.1),
    "synonym": (512, 10, 0.05),
    "embedding": (256, 10, 0.05),
    "contextual": (64, 3, 0.05),
}
ROUNDS, WARM_UP = 3, 4096
MAGNITUDES = (0.02, 0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0)


def ours(op, magnitude, files, corpus=None):
    import safeaug.text

    words = {"vectors": files / "vectors.bin", "masked_model": MASKED, "corpus": corpus if op == "tfidf" else None}
    return safeaug.text.chain(op, magnitude=magnitude, **words)


def theirs(op, files):
    import nlpaug.augmenter.char as char
    import nlpaug.augmenter.word as word

    rate = OPS[op][2]
    if op == "contextual":
        from transformers import BertTokenizer

        BertTokenizer._convert_token_to_id = BertTokenizer.convert_tokens_to_ids  # Its name before transformers 5.
        return word.ContextualWordEmbsAug(MASKED, aug_p=rate)
    return {
        "delete": lambda: word.RandomWordAug("delete", aug_p=rate),
        "swap": lambda: word.RandomWordAug("swap", aug_p=rate),
        "typo": lambda: char.KeyboardAug(aug_word_p=rate, aug_char_max=1),
        "tfidf": lambda: word.TfIdfAug(str(files), aug_p=rate),
        "synonym": lambda: word.SynonymAug(aug_p=rate),
        "embedding": lambda: word.WordEmbsAug("word2vec", str(files / "vectors.bin"), aug_p=rate),
    }[op]()


def write_files(files, corpus):
    """The vector file that both sides read, and nlpaug's TF-IDF tables."""
    from gensim.models import KeyedVectors
    from nlpaug.model.word_stats import TfIdf
    from transformers import AutoModel, AutoTokenizer

    ids = {word: row for word, row in AutoTokenizer.from_pretrained(VECTORS).vocab.items() if word.isalpha()}
    words = sorted(ids, key=ids.get)
    rows = AutoModel.from_pretrained(VECTORS).get_input_embeddings().weight.detach().numpy()[[ids[w] for w in words]]
    vectors = KeyedVectors(rows.shape[1])
    vectors.add_vectors(words, rows - rows.mean(axis=0))
    vectors.save_word2vec_format(str(files / "vectors.bin"), binary=True)
    statistics = TfIdf()
    statistics.train([re.findall(r"\w+", text) for text in corpus])
    statistics.save(str(files))


def edits(op, texts, copies):
    """Words changed in a sentence, on average. Case and spacing do not count, since nlpaug alters both throughout."""
    total = 0
    for pair in zip(texts, copies, strict=True):
        old, new = (re.findall(r"\w+", text.lower()) for text in pair)
        if op == "swap":
            total += sum(one != other for one, other in zip(old, new, strict=False))
        else:
            total += (Counter(old) - Counter(new)).total()
    return total / len(texts)


def matched(op, peer, texts, files, corpus):
    """Our least magnitude that edits at least as many words as the peer does."""
    wanted = edits(op, texts, peer.augment(texts))
    reaches = (m for m in MAGNITUDES if edits(op, texts, ours(op, m, files, corpus)(texts, seed=0)) >= wanted)
    return next(reaches, 1.0)


def speed(op, texts, files):
    """After a warm-up, each round takes sentences that neither side has seen, and then takes them again."""
    count, peer = OPS[op][0], theirs(op, files)
    magnitude = matched(op, peer, texts[: 2 * count], files, texts)
    policy, seeds = ours(op, magnitude, files, texts), itertools.count()
    sides = {"safeaug": lambda batch: policy(batch, seed=next(seeds)), "nlpaug": peer.augment}
    again = op != "contextual"  # A model's pass costs the same each time.
    for augment in sides.values() if again else ():
        augment(texts[:WARM_UP])
    gc.collect()
    gc.freeze()  # Or a full collection of both sides' tables would land on whichever is running.
    result, start = {"magnitude": magnitude, "edits": defaultdict(list)}, WARM_UP
    for name, size in {"1": 1, "32": 32, "all": count}.items():
        for _ in range(ROUNDS):
            fresh, start = texts[start : start + count], start + count
            for column in (name, f"{name} again")[: 1 + again]:
                for side, augment in sides.items():
                    began = time.process_time()
                    copies = [copy for at in range(0, count, size) for copy in augment(fresh[at : at + size])]
                    rate = count / (time.process_time() - began)
                    result.setdefault(column, defaultdict(list))[side].append(round(rate, 1))
                    result["edits"][side].append(round(edits(op, fresh, copies), 3))
    return result


def cold(op, texts, files):
    """Seconds that a new process takes to import, load and augment 32 sentences."""
    seconds = {}
    for side, call in {"safeaug": f"ours({op!r}, 0.1, files)", "nlpaug": f"theirs({op!r}, files).augment"}.items():
        code = f"from text_ops import *; files = Path({str(files)!r}); {call}({texts[:32]!r})"
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True, capture_output=True)
        seconds[side] = round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, 2)
    return seconds


@cache
def judge():
    from transformers import pipeline

    return pipeline("text-classification", JUDGE, device="cpu", dtype="bfloat16")


@cache
def verdicts(texts):
    order = np.argsort(list(map(len, texts)))
    labels = [found["label"] for found in judge()([texts[at] for at in order], batch_size=32)]
    return np.array(labels)[np.argsort(order)]


def flips(op, texts, files, corpus):
    """How many copies the judge labels otherwise than their originals."""
    peer = theirs(op, files)
    magnitude = matched(op, peer, texts[:128], files, corpus)
    sides = {"safeaug": ours(op, magnitude, files, corpus)(texts, seed=0), "nlpaug": peer.augment(texts)}
    return {
        side: {
            "flips": int((verdicts(tuple(copies)) != verdicts(tuple(texts))).sum()),
            "edits": edits(op, texts, copies),
        }
        for side, copies in sides.items()
    }


def main(folder):
    import pandas as pd
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
    random.seed(0)  # nlpaug draws from the global generators.
    np.random.seed(0)  # noqa: NPY002
    texts = [
        text for name in ("trec6", "sst2", "banking77") for text in pd.read_csv(folder / f"{name}_train.csv.gz").text
    ]
    random.shuffle(texts)
    dev = pd.read_csv(folder / "sst2_dev.csv.gz").text.tolist()
    results = Results("text_ops", "nlpaug", "nltk", "gensim", "torch", "transformers")
    times, changes = [], []
    with tempfile.TemporaryDirectory() as scratch:
        write_files(files := Path(scratch), texts)
        for op, (count, target, rate) in OPS.items():
            settings = {"op": op, "aug_p": rate}
            warm = results.cell({**settings, "round": count}, lambda op, **_: speed(op, texts, files))
            start = results.cell({**settings, "cold": 32}, lambda op, **_: cold(op, texts, files))
            judged = len(dev) // (2 if op == "contextual" else 1)
            flipped = results.cell(
                {**settings, "reviews": judged}, lambda op, reviews, **_: flips(op, dev[:reviews], files, texts)
            )
            row = [f"`{op}`", " / ".join(f"{np.mean(side):.2f}" for side in warm["edits"].values())]
            row.append(" / ".join(f"{np.median(side):,.0f}" for side in warm["32"].values()))
            for size in ("1", "32", "all"):
                columns = (warm[column].values() for column in (size, f"{size} again") if column in warm)
                row.append(", ".join(f"{np.median(np.divide(*column)):.1f}×" for column in columns))
            times.append([*row, f"{target}×", " / ".join(f"{seconds:.1f}" for seconds in start.values())])
            cells = (f"{100 * side['flips'] / judged:.1f}% at {side['edits']:.2f}" for side in flipped.values())
            changes.append([f"`{op}`", *cells])
    print(
        table(
            [
                "Op",
                "Edits",
                "Sentences a second",
                "Batch of 1",
                "Batch of 32",
                "Large batch",
                "Target",
                "Cold start, s",
            ],
            times,
        )
    )
    print("\n" + table(["Op", "safeaug", "nlpaug"], changes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
