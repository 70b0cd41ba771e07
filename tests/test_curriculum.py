import numpy as np
import pytest

from clcl_utils.training.curriculum import Curriculum


def make_curriculum(mode, scores, group_ids=None, rank_noise_std=0.0):
    curriculum = Curriculum(mode, np.array(group_ids or range(len(scores))), np.random.default_rng(0), rank_noise_std)
    curriculum.difficulty_scores = np.array(scores, dtype=float)
    return curriculum, list(np.arange(len(scores))[:, None])


def get_order(curriculum, units, stratum_ids=None):
    return np.concatenate(list(curriculum.iterate_batches(units, 2, stratum_ids))).tolist()


@pytest.mark.parametrize("mode", ["static", "epoch", "step"])
def test_easy_examples_come_first(mode):
    assert get_order(*make_curriculum(mode, [0.4, 0.8, 0.2, 0.6, 0.5])) == [1, 3, 4, 0, 2]


def test_reversed_mode_starts_with_hard_examples():
    assert get_order(*make_curriculum("reversed", [0.4, 0.8, 0.2, 0.6, 0.5])) == [2, 0, 4, 3, 1]


def test_a_unit_has_the_mean_of_its_known_values():
    curriculum, _ = make_curriculum("epoch", [0.9, 0.1, 0.6, np.nan, 0.55])
    assert get_order(curriculum, [np.array([0, 1]), np.array([2, 3]), np.array([4])]) == [2, 3, 4, 0, 1]


def test_strata_alternate():
    assert get_order(*make_curriculum("epoch", [0.9, 0.8, 0.7, 0.3, 0.2]), np.array([0, 0, 0, 1, 1])) == [0, 3, 1, 4, 2]


@pytest.mark.parametrize("mode", ["none", "static", "epoch", "step", "reversed"])
def test_each_example_comes_once_and_those_without_d_are_spread(mode):
    rng = np.random.default_rng(1)
    curriculum, units = make_curriculum(
        mode, np.where(np.arange(600) < 300, np.nan, rng.uniform(0.6, 0.9, 600)), rank_noise_std=0.1
    )
    order = []
    for batch in curriculum.iterate_batches(units, 7):
        order += batch.tolist()
        curriculum.update_scores(batch, rng.uniform(0, 1, len(batch)))
    assert sorted(order) == list(range(600))
    assert all(0.35 < np.mean(third < 300) < 0.65 for third in np.split(np.array(order), 3))


@pytest.mark.parametrize(("mode", "second_batch"), [("step", [3, 5]), ("epoch", [2, 3])])
def test_only_a_per_step_curriculum_reacts_within_the_epoch(mode, second_batch):
    curriculum, units = make_curriculum(mode, [0.66, 0.65, 0.64, 0.63, 0.62, 0.61], group_ids=[0, 1, 0, 1, 0, 2])
    batches = curriculum.iterate_batches(units, 2)
    curriculum.update_scores(next(batches), np.array([0.2, 0.8]))  # expression 0 is harder than predicted
    assert next(batches).tolist() == second_batch


def test_progress_during_an_epoch_does_not_change_the_scores():
    curriculum, _ = make_curriculum("epoch", [0.5] * 4)
    curriculum.update_scores(np.array([0, 1]), np.array([0.4, 0.6]))
    curriculum.update_scores(np.array([2, 3]), np.array([0.7, 0.8]))
    assert curriculum.difficulty_scores == pytest.approx([0.4, 0.6, 0.45, 0.55])
