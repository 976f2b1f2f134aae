"""Public tables, each with a column named target.

--mlbench is the `data` folder of the R package mlbench (in Debian, r-cran-mlbench).
"""

from pathlib import Path

import pandas as pd
from sklearn import datasets

_TARGETS = {"Satellite": "classes", "LetterRecognition": "lettr", "BostonHousing": "medv", "Ozone": "V4"}
_LEFT_OUT = {"Vowel": ["V1"], "Ozone": ["V1", "V2", "V3"]}  # The speaker, and the date.


def add_option(parser):
    default, about = Path("/usr/lib/R/site-library/mlbench/data"), __doc__.split("\n\n")[1]
    parser.add_argument("--mlbench", type=Path, default=default, help=about)
    return parser


def read(options, name):
    """Names in lower case are scikit-learn's, but for gasoline, which is in the folder `options.data`."""
    if name == "gasoline":
        return pd.read_csv(options.data / "gasoline.csv.gz").rename(columns={"octane": "target"})
    if name.islower():
        return getattr(datasets, f"load_{name}")(as_frame=True).frame
    import rdata

    frame = rdata.read_rda(options.mlbench / f"{name}.rda", default_encoding="ascii")[name].rename(columns=str)
    frame = frame.drop(columns=_LEFT_OUT.get(name, [])).rename(columns={_TARGETS.get(name, "Class"): "target"})
    return frame.dropna(subset="target").reset_index(drop=True)
