import pickle

import pandas as pd
import pytest

import clcl_utils as cu
from clcl_utils.data.splits import sample_texts
from clcl_utils.experiments import Trial, run_trials, runner
from clcl_utils.experiments.trial_data import load_extra_rows, split_user_table
from clcl_utils.usage.metrics import compute_all_metrics

ARMS = {"plain": {"epochs": 1, "contrastive": False}, "full": {"epochs": 1}}
ONE_ARM = {"full": {"epochs": 1}}


@pytest.fixture
def usages(idioms):
    return pd.concat(idioms, ignore_index=True)[["text", "expression", "spans", "label", "split"]]


@pytest.fixture
def fit_calls(monkeypatch):
    """Replace training with constant predictions, and collect the model, tables and test rows of each run."""
    calls = []

    def get_constant_metrics(model, tables, name, measure, cache_directory):
        predicted_tables = []

        def predict(rows):
            predicted_tables.append(rows)
            return rows.assign(p_figurative=0.9)

        model.predict = predict
        metrics = measure(model)
        calls.append({"model": model, "tables": tables, "test": predicted_tables[-1]})
        return metrics

    monkeypatch.setattr(runner, "get_or_compute_metrics", get_constant_metrics)
    return calls


def test_grid_matches_plain_fits_and_is_cached(tiny, idioms, usages, tmp_path, monkeypatch):
    runs = cu.run_grid({"mine": usages}, ARMS, [0, 1], encoder=tiny, folder=tmp_path)
    expected_order = [[seed, arm, split] for seed in (0, 1) for arm in ARMS for split in ("dev", "test")]
    assert runs[["seed", "arm", "split"]].to_numpy().tolist() == expected_order
    expected = compute_all_metrics(cu.UsageClassifier(tiny, seed=1, **ARMS["full"]).fit(*idioms[:2]).predict(idioms[2]))
    assert runs.iloc[-1][["f1_fig", "auc"]].tolist() == [expected["f1_fig"], expected["auc"]]
    assert cu.compare_arms(runs, "plain").runs.tolist() == [2, 2]
    assert {path.suffix for path in tmp_path.glob("Usage*")} == {".json"}
    monkeypatch.delattr(cu.UsageClassifier, "fit")
    pd.testing.assert_frame_equal(cu.run_grid({"mine": usages}, ARMS, [0, 1], encoder=tiny, folder=tmp_path), runs)


def test_workers_match_a_single_process(tiny, usages, tmp_path):
    corpora = ["starter_metaphors", cu.export(usages, tmp_path / "mine.csv")]
    options = {"arms": ONE_ARM, "shares": [0.3], "encoder": tiny}
    expected = cu.run_grid(corpora, **options, folder=tmp_path / "single")
    runs = cu.run_grid(corpora, **options, folder=tmp_path / "workers", processes=2)
    pd.testing.assert_frame_equal(runs[["corpus", "split", "data"]], expected[["corpus", "split", "data"]])
    assert runs.auc.tolist() == pytest.approx(expected.auc.tolist(), abs=2)


def test_worker_jobs_name_their_corpus(monkeypatch):
    job_sizes = []

    def run_in_workers(jobs, processes):
        job_sizes.extend(len(pickle.dumps(job)) for job in jobs)
        return []

    monkeypatch.setattr(runner, "run_in_workers", run_in_workers)
    list(run_trials([Trial("starter_idioms", extra=("starter_metaphors",))], processes=2))
    assert 0 < max(job_sizes) < 1000


@pytest.mark.parametrize("container", ["table", "mapping", "path", "dataset"])
def test_schemes_and_folds_apply_to_a_corpus_without_splits(container, usages, fit_calls, tmp_path):
    corpus = usages.drop(columns="split")
    if container == "mapping":
        corpus = {"mine": corpus}
    elif container == "path":
        corpus = cu.export(corpus, tmp_path / "mine.csv")
    elif container == "dataset":
        corpus = pytest.importorskip("datasets").Dataset.from_pandas(corpus)
    cu.run_grid(corpus, ONE_ARM, schemes=["random", "typebased"], folds=[0, 1])
    shares_expressions = [call["test"].expression.isin(call["tables"][0].expression).any() for call in fit_calls]
    assert shares_expressions == [True, True, False, False]
    for first_fold, second_fold in (fit_calls[:2], fit_calls[2:]):
        assert set(first_fold["test"].text).isdisjoint(second_fold["test"].text)


def test_dataset_dict_is_one_corpus_and_gets_a_dev_split(idioms, fit_calls):
    datasets = pytest.importorskip("datasets")
    train, _, test = (datasets.Dataset.from_pandas(rows.drop(columns="split")) for rows in idioms)
    cu.run_grid(datasets.DatasetDict(train=train, test=test), ONE_ARM)
    (call,) = fit_calls
    assert call["test"].text.tolist() == idioms[2].text.tolist()
    assert sorted(pd.concat(call["tables"]).text) == sorted(idioms[0].text)


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": [0, 1]}, "no fold 1"),
        ({"schemes": ["random", "typebased"]}, "would repeat one run"),
        ({"schemes": ["typebased"]}, "not type-based"),
    ],
)
def test_existing_split_rejects_schemes_and_folds(is_file, options, message, usages, fit_calls, tmp_path):
    corpus = cu.export(usages, tmp_path / "mine.csv") if is_file else {"mine": usages}
    with pytest.raises(ValueError, match=message):
        cu.run_grid(corpus, ONE_ARM, **options)
    assert not fit_calls


def create_split_table(train_name, test_name):
    names = [train_name, "hit the hay", test_name]
    spans = [[(0, len(name))] for name in names]
    columns = {"text": names, "expression": names, "spans": spans, "split": ["train", "dev", "test"]}
    return pd.DataFrame(columns).assign(label="literal", language="en")


@pytest.mark.parametrize("variant", ["to break the ice", "Breaking ice", "break the proverbial ice"])
def test_existing_split_with_expression_variants_is_not_type_based(variant):
    with pytest.raises(ValueError, match=f"not type-based.*such as '{variant}'"):
        split_user_table(create_split_table("break the ice", variant), "mine", "typebased")


def test_existing_split_with_similar_idioms_is_type_based():
    table = create_split_table("turn something on its head", "turn heads")
    assert split_user_table(table, "mine", "typebased").split.tolist() == ["train", "dev", "test"]


def test_extra_accepts_paths(usages, fit_calls, tmp_path):
    path = cu.export(cu.load_usages("starter_metaphors"), tmp_path / "extra.csv")
    runs = cu.run_grid(usages, {"path": {"extra": path}, "list": {"extra": [path, str(path)]}})
    assert set(runs.extra) == {str(path)}
    assert set(fit_calls[0]["tables"][2].text) == set(cu.parts(cu.read_usages(path))[0].text)


def test_existing_type_based_split_is_accepted(usages, fit_calls):
    table = cu.split_usages(usages.drop(columns="split"), "typebased", fold=3)
    cu.run_grid(table, ONE_ARM, schemes=["typebased"])
    assert fit_calls[0]["test"].text.tolist() == cu.parts(table)[2].text.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpora": ["starter_idioms", "magpie"], "folds": [0, 1]}, "magpie has an official split"),
        ({"corpora": ["starter_idioms", "vua18"], "schemes": ["typebased"]}, "vua18 scheme"),
        ({"corpora": ["starter_idioms", "magpi"]}, "Did you mean 'magpie'"),
        ({"corpora": [pd.DataFrame()]}, "names and paths only"),
        ({"corpora": {"train": pd.DataFrame(), "test": pd.DataFrame()}}, "not splits"),
        ({"corpora": pd.DataFrame({"text": ["She [broke the ice]."]})}, "no labels"),
        ({"folds": [0, 6]}, "fold 6"),
        ({"shares": [1, 50]}, "`share` must be"),
        ({"seeds": 3}, "must be a list"),
        ({"schemes": "random"}, "must be a list"),
        ({"seeds": []}, "`seeds` needs at least one"),
        ({"arms": {"valid": {}, "invalid": {"epoch": 1}}}, "epoch"),
        ({"arms": {"seeded": {"seed": 1}}}, "sets `seed`"),
        ({"arms": {"table": {"extra": pd.DataFrame({"text": ["It [sank]."]})}}}, "not tables"),
        ({"arms": {"tables": {"extra": [pd.DataFrame()]}}}, "not tables"),
        ({"arms": {"circular": {"extra": ["starter_idioms"]}}}, "corpus of the run itself"),
    ],
)
def test_invalid_grid_is_rejected_before_training(options, message, fit_calls):
    with pytest.raises(ValueError, match=message):
        cu.run_grid(**{"corpora": "starter_idioms", "arms": ONE_ARM} | options)
    assert not fit_calls


def test_repeated_values_are_run_once(usages, fit_calls):
    runs = cu.run_grid(usages, ONE_ARM, [0, 0, 1], folds=[0, 0], shares=[1, 1.0], schemes=["random", "random"])
    assert runs.seed.tolist() == [0, 0, 1, 1]
    assert len(fit_calls) == 2


def test_unlabelled_rows_are_reported(usages, fit_calls):
    usages.loc[:2, "label"] = None
    with pytest.warns(UserWarning, match="3 rows have no label"):
        runs = cu.run_grid(usages, ONE_ARM)
    assert runs.train_rows[0] == (usages.split == "train").sum() - 3


def test_edited_file_is_read_again(usages, fit_calls, tmp_path):
    path = tmp_path / "mine.csv"
    for dropped_count in (0, 5):
        cu.export(usages[dropped_count:], path)
        cu.run_grid(path, ONE_ARM)
    assert len(fit_calls[0]["tables"][0]) - len(fit_calls[1]["tables"][0]) == 5


def test_arm_overrides_recipe_and_encoder(usages, fit_calls):
    arms = {"default": {}, "other": {"recipe": "paper", "encoder": "org/other"}}
    runs = cu.run_grid(usages, arms, encoder="org/shared").query("split == 'test'")
    assert runs[["recipe", "encoder"]].to_numpy().tolist() == [["fast", "org/shared"], ["paper", "org/other"]]
    assert cu.compare_arms(runs, "default").arm.tolist() == ["other"]
    assert arms["other"] == {"recipe": "paper", "encoder": "org/other"}


@pytest.mark.parametrize("scheme", ["random", "typebased"])
def test_extra_rows_exclude_held_out_texts_and_expressions(scheme, usages, fit_calls):
    arms = {"alone": {}, "augmented": {"extra": ["starter_idioms"]}}  # a superset of `usages`
    runs = cu.run_grid(usages.drop(columns="split"), arms, schemes=[scheme], folds=[2])
    assert runs.extra.tolist() == ["", "", "starter_idioms", "starter_idioms"]
    assert runs.data.nunique() == 1
    assert len(fit_calls[0]["tables"]) == 2
    _, dev, extra = fit_calls[1]["tables"]
    held_out = pd.concat([dev, fit_calls[1]["test"]])
    candidates = cu.parts(cu.load_usages("starter_idioms"))[0]
    column = "text" if scheme == "random" else "expression"
    assert candidates[column].isin(held_out[column]).any()
    assert extra.text.tolist() == candidates.text[~candidates[column].isin(held_out[column])].tolist()


@pytest.mark.parametrize(("corpus", "expected"), [("vua_verb", ["Prices", "sharply", "Rain"]), ("mohx", ["Rain"])])
def test_shared_dev_sentences_lose_only_their_dev_targets(corpus, expected):
    def build_rows(*targets):
        rows = []
        for text, word in targets:
            rows.append({"text": text, "expression": word, "spans": [(text.index(word), text.index(word) + len(word))]})
        return pd.DataFrame(rows).assign(label="literal", split="train")

    dev_targets = [("Prices , climbed sharply", word) for word in ("Prices", "climbed", "sharply")]
    all_words = build_rows(*dev_targets, ("Hopes faded", "Hopes"), ("Rain fell", "Rain"))
    dev = build_rows(("Prices, climbed sharply", "climbed"))
    test = build_rows(("Hopes faded", "faded"))
    extra = load_extra_rows(Trial(corpus, extra=("vua18",)), dev, test, lambda *_: all_words)
    assert extra.expression.tolist() == expected


def test_smaller_share_is_a_subset_of_a_larger_one(idioms):
    small_sample = sample_texts(idioms[0], 0.1, seed=3)
    large_sample = sample_texts(idioms[0], 0.5, seed=3)
    assert set(small_sample.index) < set(large_sample.index)
    assert len(large_sample) == round(len(idioms[0]) / 2)
