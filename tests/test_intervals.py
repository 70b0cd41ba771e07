import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score
from synthetic_runs import build_run, build_usages, simulate_predictions, simulate_runs

import clcl_utils as cu
from clcl_utils.experiments.intervals import serialize_block_counts
from clcl_utils.usage.metrics import add_predictions, compute_all_metrics, find_best_threshold

T_QUANTILE = 4.3027  # 97.5%, with 2 degrees of freedom


def test_paired_interval_over_folds_matches_scipy():
    runs = simulate_runs({"a": 0.4, "b": 0.5}, range(4)).drop(index=0)  # fold 0 is unpaired
    runs = runs.assign(fold=runs.seed, seed=0)
    row = cu.compare_arms(runs.sample(frac=1, random_state=0), "a").iloc[0]
    expected = stats.ttest_rel(runs.f1_fig[-3:], runs.f1_fig[:3]).confidence_interval()
    assert (row.low, row.high, row.runs) == pytest.approx((*expected, 3))
    assert row.verdict == "worse"


@pytest.mark.parametrize("scores", [[80, 90, 100], [0, 10, 20]])
def test_interval_is_clipped_to_the_range_of_f1(scores):
    runs = simulate_runs({"a": 0.5}, range(3)).assign(fold=[0, 1, 2], f1_fig=scores)
    row = cu.summarise(runs).iloc[0]
    half_width = T_QUANTILE * 10 / 3**0.5
    expected = np.clip([scores[1] - half_width, scores[1] + half_width], 0, 100)
    assert (row.low, row.high) == pytest.approx(expected, abs=1e-3)


def test_single_run_interval_approximates_a_bootstrap_over_rows():
    row = cu.summarise(simulate_runs({"a": 0.5}, [1])).iloc[0]
    predicted = simulate_predictions(1, 0.5)
    samples = [(predicted[name] == "figurative").to_numpy() for name in ("label", "prediction")]
    expected = stats.bootstrap(samples, f1_score, paired=True, n_resamples=300, method="percentile", random_state=0)
    assert (row.low, row.high) == pytest.approx(100 * np.array(expected.confidence_interval), abs=0.8)


def test_identical_seeds_keep_the_sampling_variance_of_the_texts():
    one_seed = simulate_runs({"a": 0.5, "b": 0.502}, [1])
    two_seeds = pd.concat([one_seed, one_seed.assign(seed=2)])
    for compute_table in (cu.summarise, lambda runs: cu.compare_arms(runs, "a")):
        pd.testing.assert_frame_equal(*(compute_table(runs)[["low", "high"]] for runs in (one_seed, two_seeds)))
    row = cu.compare_arms(two_seeds, "a").iloc[0]
    assert row.gain != 0
    assert row.verdict == "within noise"


def test_seeds_are_averaged_within_each_fold():
    runs = simulate_runs({"a": 0.5}, range(5)).assign(fold=[0, 0, 0, 1, 2], f1_fig=[69, 70, 71, 72, 74])
    row = cu.summarise(runs).iloc[0]
    half_width = T_QUANTILE * 2 / 3**0.5  # the fold means are 70, 72 and 74
    expected = (72, 72 - half_width, 72 + half_width, 5)
    assert (row.f1_fig, row.low, row.high, row.runs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed_bias_std", [0.0, 0.3])
def test_interval_over_seeds_covers_the_population_score(seed_bias_std):
    rng = np.random.default_rng(0)

    def sample_probabilities(row_count, seed_count):
        """Each text has an error that all seeds share, and each seed has a bias."""
        labels = rng.random(row_count) < 0.4
        shared = labels + rng.normal(0, 0.5, row_count)
        return labels, [
            shared + rng.normal(0, 0.05, row_count) + rng.normal(0, seed_bias_std) for _ in range(seed_count)
        ]

    def compute_f1(labels, probabilities):
        return 200 * (labels & (probabilities > 0.5)).sum() / (labels.sum() + (probabilities > 0.5).sum())

    labels, seed_probabilities = sample_probabilities(50_000, 200)
    population_score = np.mean([compute_f1(labels, probabilities) for probabilities in seed_probabilities])
    template = simulate_runs({"a": 0.5}, [0]).iloc[0].to_dict()
    rows = []
    for repetition in range(60):
        labels, seed_probabilities = sample_probabilities(300, 3)
        for seed, probabilities in enumerate(seed_probabilities):
            blocks = serialize_block_counts(add_predictions(build_usages(labels), probabilities))
            f1 = compute_f1(labels, probabilities)
            rows.append(template | {"arm": repetition, "seed": seed, "f1_fig": f1, "blocks": blocks})
    summary = cu.summarise(pd.DataFrame(rows))
    assert ((summary.low < population_score) & (population_score < summary.high)).mean() >= 0.88


def test_folds_with_equal_gains_do_not_give_a_zero_width_verdict():
    one_fold = simulate_runs({"a": 0.5, "b": 0.502}, [1])
    row = cu.compare_arms(pd.concat([one_fold.assign(fold=fold) for fold in range(3)]), "a").iloc[0]
    assert row.gain != 0
    assert row.high - row.low > 0.1
    assert row.verdict == "within noise"


def test_perfect_score_has_the_exact_binomial_bound():
    is_figurative = np.arange(60) < 30
    run = build_run(add_predictions(build_usages(is_figurative), is_figurative), "a")
    row = cu.summarise(pd.DataFrame([run])).iloc[0]
    proportion = 0.025 ** (1 / 30)  # the Clopper-Pearson bound for 30 successes in 30 trials
    assert (row.low, row.high) == pytest.approx((200 * proportion / (1 + proportion), 100))
    assert row.interval == "binomial"


@pytest.mark.parametrize("seed", range(10))
def test_no_interval_has_zero_width(seed):
    rng = np.random.default_rng(seed)
    is_figurative = rng.random(rng.integers(2, 200)) < rng.choice([0, 0.5, 1])
    probabilities = {"perfect": is_figurative, "copy": is_figurative, "inverted": ~is_figurative}
    usages = build_usages(is_figurative)
    runs = pd.DataFrame([build_run(add_predictions(usages, values), arm) for arm, values in probabilities.items()])
    runs = pd.concat([runs.assign(fold=fold) for fold in range(rng.integers(1, 4))])
    differences = cu.compare_arms(runs, "perfect").set_index("arm")
    for table in (cu.summarise(runs), differences):
        assert (table.high - table.low > 0.1).all()
    assert differences.verdict["copy"] == "within noise"


def test_repeated_rows_count_once():
    runs = simulate_runs({"a": 0.4, "b": 0.5}, range(3)).assign(settings="")
    repeated = pd.concat([runs, runs.assign(settings=np.nan)])  # as after a round trip through CSV
    pd.testing.assert_frame_equal(cu.summarise(repeated), cu.summarise(runs))
    pd.testing.assert_frame_equal(cu.compare_arms(repeated, "a"), cu.compare_arms(runs, "a"))


def test_runs_survive_a_round_trip_through_csv(tmp_path):
    runs = simulate_runs({"a": 0.4, "b": 0.5}, range(2)).assign(settings="", extra="", data="0a1b")
    runs.to_csv(tmp_path / "runs.csv", index=False)
    pd.testing.assert_frame_equal(cu.compare_arms(pd.read_csv(tmp_path / "runs.csv"), "a"), cu.compare_arms(runs, "a"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"seed": 0, "fold": [0, 1], "data": "same"}, "copies of one run"),
        ({"seed": 0}, "two results"),
        ({"data": ["old", "new"]}, "different `data`"),
        ({"encoder": ["base", "large"]}, "differ in `encoder`"),
        ({"settings": ["", "epochs=1"]}, "differ in `settings`"),
        ({"extra": ["", "magpie"]}, "differ in `extra`"),
    ],
)
def test_runs_that_are_not_repetitions_are_rejected(columns, message):
    runs = simulate_runs({"a": 0.5}, range(2)).assign(**columns)
    with pytest.raises(ValueError, match=message):
        cu.summarise(runs)
    with pytest.raises(ValueError, match=message):
        cu.compare_arms(runs, "a")


def test_training_samples_may_differ_between_seeds():
    runs = simulate_runs({"a": 0.4, "b": 0.5}, range(2)).assign(share=0.1, data=["first", "second"] * 2)
    assert cu.compare_arms(runs, "a").runs.tolist() == [2]


def test_arms_on_different_data_are_not_paired():
    runs = simulate_runs({"a": 0.4, "b": 0.5}, [0]).assign(data=["old", "new"])
    with pytest.raises(ValueError, match="'a' and arm 'b' on mohx .* different `data`"):
        cu.compare_arms(runs, "a")


def test_arms_are_paired_across_recipes_only_if_each_has_one_recipe():
    runs = simulate_runs({"a": 0.4, "b": 0.5}, [0])
    row = cu.compare_arms(runs.assign(recipe=["fast", "paper"]), "a").iloc[0]
    assert (row.recipe, row.baseline_recipe) == ("paper", "fast")
    assert row.gain == pytest.approx(runs.f1_fig[1] - runs.f1_fig[0])
    differences = cu.compare_arms(pd.concat([runs, runs.tail(1).assign(recipe="best")]), "a")
    assert differences.recipe.tolist() == ["fast"]


def test_table_without_run_columns_is_rejected():
    with pytest.raises(ValueError, match="lacks the columns .*'blocks'"):
        cu.compare_arms(cu.summarise(simulate_runs({"a": 0.4}, [0])), "a")


def test_metrics_match_manual_computation():
    predicted = add_predictions(build_usages([False, False, False, True]), [0.1, 0.2, 0.6, 0.55])
    scores = compute_all_metrics(predicted)
    assert [scores[name] for name in ("auc", "mcc", "always_figurative")] == pytest.approx([200 / 3, 100 / 3**0.5, 40])
    assert 0.2 <= find_best_threshold(predicted) < 0.55
