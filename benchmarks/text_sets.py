"""Splits of public text sets.

The folder given as --data holds `{trec6,sst2,banking77}_{train,test}.csv.gz`, with the columns text and label.
--wordnet is WordNet 3.0's folder, whose glosses of nouns make a fourth set, labelled by lexicographer file.
"""

import argparse
from pathlib import Path

import pandas as pd

SETS = ("trec6", "sst2", "banking77")


def parser(description):
    found = argparse.ArgumentParser(description=description, epilog=__doc__.split("\n\n")[1])
    found.add_argument("--data", type=Path, required=True)
    found.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    return found


def read(options, name):
    """The training and the test table."""
    if name != "glosses":
        return [pd.read_csv(options.data / f"{name}_{part}.csv.gz", na_filter=False) for part in ("train", "test")]
    lines = [line for line in (options.wordnet / "data.noun").read_text().splitlines() if line[0] != " "]
    table = pd.DataFrame([(line.partition("| ")[2].partition(";")[0].strip(), f"file {line[9:11]}") for line in lines])
    table = table.set_axis(["text", "label"], axis=1).drop_duplicates("text").sample(frac=1, random_state=0)
    table = table[table.groupby("label").text.transform("size") >= 2000]
    return table[2000:10_000], table[:2000]


def split(options, name, seed, each=16):
    """`each` labels a class, the other training texts as a pool, and the test table."""
    train, test = read(options, name)
    train = train.sample(frac=1, random_state=seed)
    labeled = train.groupby("label").head(each)
    return labeled, train.drop(labeled.index).text.tolist(), test
