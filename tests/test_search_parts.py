"""The controller, the space and the notebook."""

import numpy as np
import pytest
import torch

from safeaug import InputError, Policy, image
from safeaug.core.budget import Clock
from safeaug.jobs.search_methods import Search
from safeaug.searches.controller import Controller
from safeaug.searches.notebook import Notebook
from safeaug.searches.space import Space
from safeaug.searches.tanda import advantages


def trained(reward, recurrent):
    controller = Controller([3], 2, rate=0.2, seed=0, recurrent=recurrent)
    for step in range(80):
        choices = controller.sample(64, step)
        controller.improve(choices, (reward(choices) - reward(choices).mean())[:, None], entropy=0.0)
    return controller


def differ(choices):
    return 1.0 * (choices[:, 0] != choices[:, 1])


def test_a_controller_starts_uniform_within_each_kind():
    choices = Controller([2, 5], 2, rate=0.1, seed=0).sample(5000, seed=1)
    for column, size in zip(choices.T, [2, 5, 2, 5], strict=True):
        assert np.bincount(column) / 5000 == pytest.approx([1 / size] * size, abs=0.025)


def test_only_the_recurrent_controller_learns_not_to_repeat_itself_and_it_samples_as_it_scores():
    recurrent = trained(differ, recurrent=True)
    choices = recurrent.sample(5000, seed=999)
    assert differ(choices).mean() > 0.95
    assert differ(trained(differ, recurrent=False).sample(5000, seed=999)).mean() < 0.7
    pairs, counts = np.unique(choices, axis=0, return_counts=True)
    chances = recurrent.log_chances(pairs).gather(2, torch.tensor(pairs)[..., None]).sum((1, 2)).exp()
    assert counts / 5000 == pytest.approx(chances.detach().numpy(), abs=0.02)


def test_clipping_stops_one_sample_from_taking_over():
    controller = Controller([4], 1, rate=0.002, seed=0, recurrent=False)
    controller.improve(np.array([[2]]), np.array([[1.0]]), entropy=0.0, epochs=300)
    assert 0.25 * 1.2 <= controller.log_chances(np.array([[2]]))[0, 0, 2].exp() < 0.33  # Unclipped, it is 0.5.


def test_usage_is_how_often_the_policy_draws_each_op():
    space = Space((("rotate", 0.5), ("invert", 1.0), ("blur", 0.2)), Policy())
    genes = np.array([[[0, 0.5, 0.4], [1, 1.0, 0.1]], [[0, 0.9, 1.0], [0, 0.0, 1.0]]])
    sampler = space.policy([space.stage(genes)]).sampler
    draws = sampler.draw(20_000, seed=0)
    drawn = [(draws.op == sampler.ops.index(name)).sum() / 20_000 for name in ("rotate", "invert")]
    assert space.usage(genes) == pytest.approx([*drawn, 0], abs=0.01)
    assert set(draws.magnitude[draws.op == sampler.ops.index("rotate")]) == {0.2, 0.5}


def test_a_policy_is_parted_into_its_base_and_its_ops():
    space = Space.of(image.crop_flip(fill=9) + image.random_ops("rotate", "invert"))
    assert space.ops == (("invert", 1.0), ("rotate", 30 / 180))
    assert (space.base.stages, space.base.fill) == (image.crop_flip().stages, 9)


def test_tanda_credits_each_move_with_the_discounted_rise_in_cost():
    costs = np.random.default_rng(0).random((6, 4))
    returns = np.array(
        [[sum(0.5 ** (u - t) * (c[u + 1] - c[u]) for u in range(t, 3)) for t in range(3)] for c in costs]
    )
    expected = returns.mean(0) - returns
    assert advantages(costs) == pytest.approx(expected / expected.std())


def test_a_save_that_dies_leaves_the_last_one_whole(tmp_path, monkeypatch):
    notebook = Notebook(tmp_path / "state", Clock(10))
    notebook.trials.append({"score": 1.0})
    notebook.save()
    notebook.trials.append({"score": 2.0})

    def die(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", die)
    with pytest.raises(KeyboardInterrupt):
        notebook.save()
    assert Notebook(tmp_path / "state", Clock(10)).trials == [{"score": 1.0}]


def test_a_search_is_named_in_any_spelling():
    found = Search.parse("TANDA: generator=Mean-Field, length=3")
    assert (found.name, found.options["generator"], found.options["length"]) == ("tanda", "mean_field", 3)
    assert {Search.parse(name).name for name in ("FastAutoAugment", "fast_auto-augment")} == {"fast_autoaugment"}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("autoaugmnt", "did you mean 'autoaugment'"),
        ("random:rate=1", "option of random"),
        ("tanda:length=0", "1 to 20"),
    ],
)
def test_a_bad_method_is_named(method, message):
    with pytest.raises(InputError, match=message):
        Search.parse(method)
