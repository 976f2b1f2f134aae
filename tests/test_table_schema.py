import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.preprocessing import StandardScaler

from safeaug.core.errors import InputError
from safeaug.table.numbers import numbers
from safeaug.table.schema import Schema

seeded = settings(derandomize=True, deadline=None, max_examples=40)
MIXED = pd.DataFrame(
    {
        "kg": [1.0, 3.0, None, 2.0],
        "town": ["Oslo", "oslo ", "Lima", "Bern"],
        "paid": ["Yes", "no", "N/A", "no"],
        "day": ["1970-01-02", "3 Jan 1970", "04.01.1970", "1970-01-01T13:00:00+01:00"],
    }
)


def features(cells):
    schema = Schema.infer(pd.DataFrame(cells), [])
    return schema.features(schema.values(pd.DataFrame(cells)))


def test_values_and_features_match_a_case_worked_by_hand():
    schema = Schema.infer(MIXED, [])
    assert [column.kind for column in schema.columns] == ["number", "category", "binary", "number"]
    values = schema.values(MIXED)
    np.testing.assert_array_equal(values, [[1, 0, 1, 1], [3, 0, 0, 2], [np.nan, 2, np.nan, 3], [2, 1, 0, 0.5]])
    day, town = (3 - 1.625) / np.std([1, 2, 3, 0.5]), 2**0.5 * np.array([-0.5, -0.25, 0.75])
    assert schema.features(values)[2] == pytest.approx([0, 0, day, *town, 1.5, 1.5])
    assert schema.features(values).mean(axis=0) == pytest.approx(0)
    np.testing.assert_array_equal(schema.values(schema.cells(values)), values)


def test_numbers_are_standardised_as_by_scikit_learn():
    X = load_wine().data
    assert features(X) == pytest.approx(StandardScaler().fit_transform(X))


@seeded
@given(st.integers(0, 99), st.integers(-150, 150), st.floats(-1e3, 1e3))
def test_a_change_of_units_changes_no_feature(seed, exponent, origin):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(30, 2)), rng.random(30) < 0.2, np.full(30, 0.1), rng.integers(0, 4, 30)])
    X[rng.random(X.shape) < 0.1] = np.nan
    assert features((X + origin) * rng.uniform(1, 9, 5) * 10.0**exponent) == pytest.approx(features(X), abs=1e-9)


@seeded
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_digits_read_back(cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert numbers(pd.Series(cells)).values.tolist() == [cent / 100 for cent in cents]


def test_rare_and_constant_columns_stay_small():
    schema = Schema.infer(pd.DataFrame({"rare": [1] + [0] * 999, "same": 5.0}), [])
    assert schema.features(np.array([[1, 1e9]])).tolist() == [[pytest.approx(1.998), 0]]


def test_only_the_commonest_categories_get_features():
    assert features({"town": [f"t{at % 80}" for at in range(400)]}).shape == (400, 50)


def test_columns_are_matched_by_name_or_else_by_position():
    schema, notes = Schema.infer(MIXED, []), []
    other = MIXED.iloc[:, ::-1].rename(columns=str.upper).assign(more=1, PAID=[True, False, None, False])
    for cells in (other, MIXED.to_numpy()):
        np.testing.assert_array_equal(schema.values(cells), schema.values(MIXED))
    assert np.isnan(schema.values(MIXED.assign(town="Rome", kg=np.inf), notes)[:, :2]).all()
    assert "infinite" in notes[0]
    assert "Rome" in notes[1]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (MIXED.drop(columns="town"), "lack the columns town"),
        (np.zeros((1, 3)), "3 columns, but 4"),
        (MIXED.assign(kg=["1", "2", "heavy", "4"]), "'heavy' in row 2 of the column 'kg'"),
        (MIXED.assign(paid="maybe"), "'maybe' .* true or false"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_the_cause(cells, words):
    with pytest.raises(InputError, match=words):
        Schema.infer(MIXED, []).values(cells)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (["1.5", "2", "oops"], "'oops' in row 2 of the column 'a' is not a number"),
        (["2024-01-01", "2024-01-02", "2024-13-45"], "'2024-13-45' .* not a date"),
        (["01/02/2024", "03/02/2024"], "either order"),
        (["the food was very good", "we will not come back"], "name a column of texts"),
        ([None, None], r"no input columns besides a \(empty\)"),
    ],
)
def test_an_unusable_column_is_refused_with_the_cause(column, words):
    with pytest.raises(InputError, match=words):
        Schema.infer(pd.DataFrame({"a": column}), [])


def test_ids_and_text_are_left_out_and_counts_with_a_word_are_categories():
    cells = {"user_id": range(12), "code": [f"x{at}" for at in range(12)], "children": ["0", "1", "2", "3+"] * 3}
    cells |= {"heat_index": range(12), "zone": pd.Categorical([1, 2, 3] * 4), "sign": ["+", "-"] * 6}
    notes = []
    kinds = {column.name: column.kind for column in Schema.infer(pd.DataFrame(cells), notes).columns}
    assert kinds == {"children": "category", "heat_index": "number", "zone": "category", "sign": "binary"}
    assert all(word in " ".join(notes) for word in ["user_id", "code", "'3+'"])


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
def test_ordinary_tables_have_no_spectrum(load):
    assert Schema.infer(pd.DataFrame(load().data), []).spectrum_units == ()


@seeded
@given(
    st.sampled_from(["name", "kind", "form", "mean", "scale", "typical", "levels", "shares", "more"]),
    st.integers(0, 3),
    st.sampled_from([None, -1, 7, float("nan"), "text", "category", "binary", "date", [], ["x"], {}]),
)
def test_a_damaged_schema_is_refused_or_usable(key, at, value):
    stored = json.loads(json.dumps((schema := Schema.infer(MIXED, [])).to_dict()))
    assert Schema.from_dict(stored) == schema
    stored["columns"][at][key] = value
    try:
        damaged = Schema.from_dict(stored)
        values = damaged.values(MIXED)
    except InputError:
        return
    assert np.isfinite(damaged.features(values)).all()
