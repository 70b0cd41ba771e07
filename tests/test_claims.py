import subprocess
import sys

import pandas as pd
import pytest
from synthetic_runs import simulate_runs

import clcl_utils as cu
from clcl_utils.experiments import build_comparison_table, build_verdict_table, get_benchmark_names

CURRICULUM_CLAIM = ("The curriculum helps", "fast recipe")


def test_tables_show_the_runs_and_mark_the_missing_ones():
    runs = simulate_runs({"CLCL": 0.4, "no curriculum": 0.5}, range(3))
    means = runs.groupby("arm").f1_fig.mean()
    verdicts = build_verdict_table(runs)
    assert (
        verdicts.loc[CURRICULUM_CLAIM] == f"holds: MOH-X {means['CLCL'] - means['no curriculum']:+.1f} (better, 3 runs)"
    )
    assert verdicts.drop(index=CURRICULUM_CLAIM[0]).eq("not run").all(axis=None)
    table = build_comparison_table(runs, 4)
    assert table.loc[("published", "no curriculum")].tolist() == ["78.1", "73.5", "83.3"]
    assert table.loc[("our fast recipe", "CLCL"), "VUA-18"] == "not run"
    assert table.loc[("our fast recipe", "CLCL"), "MOH-X"].startswith(f"{means['CLCL']:.1f} ±")


@pytest.mark.parametrize(
    ("noise_std", "seeds", "expected"),
    [
        (0.6, [0], "holds, on one seed only"),
        (0.2, [0], "contradicted, on one seed only"),
        (0.2, [0, 1, 2], "contradicted"),
        (0.4, [0], "not shown"),
    ],
)
def test_verdict_reports_a_single_seed(noise_std, seeds, expected):
    verdicts = build_verdict_table(simulate_runs({"CLCL": 0.4, "no curriculum": noise_std}, seeds))
    assert verdicts.loc[CURRICULUM_CLAIM].partition(":")[0] == expected


@pytest.mark.parametrize("corpus", ["vua18", "vua_verb"])
def test_verdict_excludes_cls_pooling_on_vua(corpus):
    tied_runs = simulate_runs({"CLCL": 0.4, "vanilla, CLS": 0.4}, [0])
    vua_runs = simulate_runs({"CLCL": 0.4, "vanilla, CLS": 0.9}, [0]).assign(corpus=corpus)
    verdict = build_verdict_table(pd.concat([tied_runs, vua_runs])).iloc[0, 0]
    assert verdict == "not shown: MOH-X +0.0 (within noise, 1 run)"


def test_verdict_excludes_arms_on_different_data():
    runs = simulate_runs({"CLCL": 0.4, "no curriculum": 0.9}, [0]).assign(data=["new", "old"])
    assert build_verdict_table(runs).loc[CURRICULUM_CLAIM] == "not run"


@pytest.mark.parametrize(("arguments", "message"), [((5,), "Unknown table"), ((1, "auc"), "Unknown score")])
def test_comparison_table_rejects_unknown_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        build_comparison_table(simulate_runs({"CLCL": 0.4}, [0]), *arguments)


def test_benchmark_names_are_distinct():
    table = pd.DataFrame({"corpus": ["vnc", "mohx", "mohx", "a/x.csv"], "scheme": ["typebased", "random"] * 2})
    assert get_benchmark_names(table).tolist() == ["VNC, type-based", "MOH-X", "MOH-X, type-based", "x.csv, random"]
    files = pd.DataFrame({"corpus": ["a/x.csv", "b/x.csv"], "scheme": "random"})
    assert get_benchmark_names(files).nunique() == 2


def test_published_sense_scores_align_with_the_retrieval_table():
    published = cu.recorded("published").query("source == 'Absar'")
    assert set(published.pool) == set(cu.recorded("retrieval").pool) - {"all"}
    assert published.table.isna().all()  # so no row enters a table of the CLCL paper


def test_result_tables_do_not_import_torch():
    program = """
import sys
from clcl_utils import experiments
runs = experiments.recorded("usage").query("corpus == 'vnc'")
experiments.to_latex(experiments.build_comparison_table(runs, 1))
experiments.ARMS, experiments.TRANSFER_SYSTEMS, experiments.select_trials()
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
