import inspect
from dataclasses import replace

import pandas as pd
import pytest
from synthetic_runs import simulate_runs

import clcl_utils as cu
from clcl_utils.experiments import (
    ONE_EPOCH_ARM,
    RUN_KEYS,
    build_comparison_table,
    is_trial_recorded,
    iterate_protocol,
    record,
    results,
    select_trials,
)


def test_every_recorded_run_is_in_the_protocol():
    planned_keys = [tuple(trial.get_key().values()) for trial in iterate_protocol(whole=True)]
    recorded_keys = set(cu.recorded("usage")[[*RUN_KEYS, "extra"]].itertuples(index=False, name=None))
    assert len(set(planned_keys)) == len(planned_keys)
    assert recorded_keys
    assert recorded_keys <= set(planned_keys)


def test_selection_has_each_arm_and_fold():
    assert len(select_trials(corpus=["mohx"], recipe=["fast"], seed=[0])) == 5 * 10


def test_one_epoch_arm_is_distinct_from_the_best_recipe():
    short_trial, full_trial = select_trials(corpus=["magpie"], scheme=["typebased"], recipe=["best"])
    assert dict(short_trial.build_model().settings) == dict(full_trial.build_model().settings) | {"epochs": 1}
    runs = simulate_runs({ONE_EPOCH_ARM: 0.3}, [0]).assign(corpus="magpie", scheme="typebased", recipe="best")
    assert is_trial_recorded(short_trial, runs)
    assert not is_trial_recorded(full_trial, runs)
    assert not is_trial_recorded(replace(short_trial, extra=("vnc",)), runs)
    table = build_comparison_table(runs, 1).loc["our best recipe"]
    assert table.loc["CLCL"].eq("not run").all()
    assert table.loc[ONE_EPOCH_ARM].str[:4].tolist() == ["not ", f"{runs.f1_fig[0]:.1f}", *"––––"]
    figure = cu.plots.versus_published(cu.summarise(runs), cu.recorded("published").query("table <= 2"))
    assert figure.legends[0].texts[-1].get_text() == "ours, best recipe, 1 epoch"


@pytest.mark.parametrize(
    ("filters", "suggestion"),
    [
        ({"scheme": ["type"]}, "typebased"),
        ({"corpus": ["vnc", "moh-x"]}, "mohx"),
        ({"arm": ["clcl"]}, "CLCL"),
        ({"seeds": [0]}, "Did you mean 'seed'"),
    ],
)
def test_misspelt_filter_lists_the_valid_values(filters, suggestion):
    with pytest.raises(ValueError, match=suggestion):
        select_trials(**filters)


def test_usage_command_records_only_missing_runs(tmp_path, monkeypatch):
    template = simulate_runs({"CLCL": 0.4}, [0]).assign(extra="")
    template.to_csv(tmp_path / "usage.csv", index=False)
    started_folds = []

    def run_trials(trials, processes):
        for trial in trials:
            started_folds.append(trial.fold)
            yield template.assign(**trial.get_key(), f1_fig=len(started_folds))

    monkeypatch.setattr(results, "RESULTS_DIRECTORY", tmp_path)
    monkeypatch.setattr(record, "run_trials", run_trials)
    command = ["usage", "mohx", "--recipe", "fast", "--arm", "CLCL", "--seed", "0", "--fold", "0", "1"]
    record.main(command)
    assert started_folds == [1]
    record.main([*command, "--again"])
    expected = pd.DataFrame({"fold": [0, 1], "f1_fig": [2.0, 3.0]})
    pd.testing.assert_frame_equal(cu.recorded("usage")[["fold", "f1_fig"]], expected)


@pytest.mark.parametrize(
    "arguments",
    [["corpora"], ["dev_errors", "vnc"], ["transfer", "--system", "joint"], ["senses", "fast"], ["choices", "paper"]],
)
def test_documented_subcommand_matches_its_handler(arguments):
    options = vars(record.build_parser().parse_args(arguments))
    assert set(inspect.signature(options.pop("handler")).parameters) == set(options)
