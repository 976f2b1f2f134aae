"""A mentor labels the pool with a running average of its student."""

import numpy as np
import pytest
import torch
from torch import nn

from safeaug import train

IMAGES = np.random.default_rng(0).integers(0, 256, (500, 4, 4, 1), dtype=np.uint8)
LABELED = train.Examples(IMAGES[:50] // 2, np.arange(50) % 2)


def watched(student, **options):
    """A mentor, and the state of each teacher that it has asked, with the inputs that it gave."""
    asked = []

    def label(teacher, inputs):
        asked.append(({name: one.clone() for name, one in teacher.state_dict().items()}, inputs))
        return train.pseudo_label(teacher, inputs)

    return train.Mentor(student, LABELED, IMAGES, label, **options), asked


def test_each_period_has_new_inputs_and_a_teacher_with_the_average_of_the_weights():
    student = nn.Sequential(nn.Flatten(), nn.Linear(16, 2))
    nn.init.zeros_(student[1].bias)
    mentor, asked = watched(student, period=4, count=30)
    for step in [*range(9), 8]:
        nn.init.constant_(student[1].bias, min(step, 1))
        assert len(mentor(student, step).targets) == 30
    assert [float(state["1.bias"][0]) for state, _ in asked] == pytest.approx([1 - 0.75**step for step in (0, 4, 8)])
    assert len({inputs.tobytes() for _, inputs in asked}) == 3


class Frozen(nn.BatchNorm2d):
    def train(self, mode=True):
        return super().train(False)


def test_the_teacher_measures_batch_statistics_on_the_labelled_inputs_unless_they_are_frozen():
    student = nn.Sequential(nn.BatchNorm2d(1), Frozen(1), nn.Flatten(), nn.Linear(16, 2))
    for norm in student[:2]:
        norm.running_mean.fill_(7)
    mentor, asked = watched(student)
    mentor(student, 0)
    assert float(asked[0][0]["0.running_mean"]) == pytest.approx(LABELED.inputs.mean() / 255, abs=0.02)
    assert float(asked[0][0]["1.running_mean"]) == float(student[0].running_mean) == 7


def test_soft_labels_are_sharpened():
    student = nn.Sequential(nn.Flatten(), nn.Linear(16, 2))
    student.load_state_dict({"1.weight": torch.zeros(2, 16), "1.bias": torch.tensor([1.0, 3.0]).log()})
    mentor = train.Mentor(student, LABELED, IMAGES, lambda *given: train.pseudo_label(*given, soft=True))
    assert mentor.examples.targets == pytest.approx(np.tile([0.1, 0.9], (500, 1)), abs=0.005)
