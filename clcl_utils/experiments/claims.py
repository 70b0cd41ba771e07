"""The CLCL paper's tables and claims, compared with our runs."""

from pathlib import Path

import pandas as pd

from ..data.corpora import CORPUS_SPECS, METAPHOR_CORPORA
from ..io.validation import check_choice
from .intervals import PAIRING_COLUMNS, compare_arms, summarise
from .protocol import iterate_protocol
from .results import recorded

NOT_RUN = "not run"
NOT_APPLICABLE = "–"
_SCHEME_NAMES = {"random": "random", "typebased": "type-based"}
_PUBLISHED_SCORES = ("accuracy", "precision", "recall", "f1_fig", "macro_f1")
_MAIN_ARMS = ("vanilla, CLS", "vanilla, span", "CLCL")
_ABLATION_ARMS = ("no curriculum", "no contrastive", "CLCL")
_MAIN_TABLE_BY_ABLATION_TABLE = {3: 1, 4: 2}
_BASELINE_BY_CLAIM = {
    "CLCL beats vanilla RoBERTa (CLS pooling)": "vanilla, CLS",
    "CLCL beats vanilla RoBERTa (span pooling)": "vanilla, span",
    "The curriculum helps": "no curriculum",
    "The contrastive loss helps": "no contrastive",
}


def get_benchmark_names(table: pd.DataFrame) -> pd.Series:
    """Name each row's benchmark, such as "VNC, type-based" or "MOH-X".

    Args:
        table: Rows with `corpus` and `scheme`.

    Returns:
        The names, with the index of `table`. Different benchmarks have different names.
    """
    corpus_names = {}
    for corpus in table["corpus"].unique():
        corpus_names[corpus] = CORPUS_SPECS[corpus].display_name if corpus in CORPUS_SPECS else Path(corpus).name
    if len(set(corpus_names.values())) < len(corpus_names):  # files of one name in different directories
        corpus_names = {corpus: corpus for corpus in corpus_names}

    names = []
    for corpus, scheme in zip(table["corpus"], table["scheme"], strict=True):
        name = corpus_names[corpus]
        if corpus not in METAPHOR_CORPORA or scheme != "random":  # the literature has one split of each of these
            name += f", {_SCHEME_NAMES.get(scheme, scheme)}"
        names.append(name)
    return pd.Series(names, index=table.index, dtype=str)


def exclude_vua_cls_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return `runs` without CLS pooling on VUA. It gives all targets of a sentence one label, so it is no baseline."""
    is_vua = runs["corpus"].isin(["vua18", "vua_verb"])
    return runs[~(is_vua & (runs["arm"] == "vanilla, CLS"))]


def _select_full_test_runs(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[(runs["split"] == "test") & (runs["share"] == 1)]


def _build_published_cells(table: int, score: str) -> pd.DataFrame:
    """Return one table's published scores as text, with a row per system and a column per benchmark."""
    published = recorded("published")
    rows = published[published["table"] == table]
    if table in _MAIN_TABLE_BY_ABLATION_TABLE:  # an ablation table repeats the main table's CLCL row
        main_rows = published[published["table"] == _MAIN_TABLE_BY_ABLATION_TABLE[table]]
        rows = pd.concat([rows, main_rows[main_rows["system"] == "CLCL"]])
    rows = rows.assign(benchmark=get_benchmark_names(rows), cell=rows[score].map("{:.1f}".format, na_action="ignore"))
    cells = rows.pivot(index="system", columns="benchmark", values="cell")
    return cells.loc[rows["system"].unique(), rows["benchmark"].unique()]


def _list_table_arms(table: int, planned_runs: pd.DataFrame) -> list[tuple[str, str]]:
    """Return the (recipe, arm) of each of our rows in one of Tables 1 to 4."""
    is_ablation = table in _MAIN_TABLE_BY_ABLATION_TABLE
    arms = _ABLATION_ARMS if is_ablation else _MAIN_ARMS
    table_arms = [(recipe, arm) for recipe in ("paper", "fast") for arm in arms]
    if not is_ablation:
        best_arms = planned_runs.loc[planned_runs["recipe"] == "best", "arm"]
        table_arms += [("best", arm) for arm in sorted(best_arms.unique())]
    return table_arms


def build_comparison_table(runs: pd.DataFrame, table: int, score: str = "f1_fig") -> pd.DataFrame:
    """Rebuild one of the paper's tables, with our test scores below the published ones.

    Args:
        runs: Rows of `recorded("usage")` or of `run_trials`.
        table: 1 for idioms, 2 for metaphors, and 3 and 4 for their ablations.
        score: "accuracy", "precision", "recall", "f1_fig" or "macro_f1".

    Returns:
        Text cells, indexed by origin and system, with a column per benchmark. Our F1-fig has the half-width of its
        95% interval. A run of the protocol that `runs` lacks is "not run".

    Raises:
        ValueError: If `table` or `score` is unknown, or as `summarise` does.
    """
    check_choice("table", table, (1, 2, 3, 4))
    check_choice("score", score, _PUBLISHED_SCORES)
    published_cells = _build_published_cells(table, score)
    rows = {("published", system): cells for system, cells in published_cells.iterrows()}

    summary = summarise(_select_full_test_runs(runs))
    cell_by_run = {}
    for run in summary.assign(benchmark=get_benchmark_names(summary)).to_dict("records"):
        half_width = f" ± {(run['high'] - run['low']) / 2:.1f}" if score == "f1_fig" else ""
        cell_by_run[run["recipe"], run["arm"], run["benchmark"]] = f"{run[score]:.1f}{half_width}"

    planned_runs = pd.DataFrame([trial.get_key() for trial in iterate_protocol(whole=True)])
    planned_runs["benchmark"] = get_benchmark_names(planned_runs)
    planned_runs = planned_runs[planned_runs["benchmark"].isin(published_cells.columns)]
    benchmarks_by_arm = planned_runs.groupby(["recipe", "arm"])["benchmark"].unique()
    for recipe, arm in _list_table_arms(table, planned_runs):
        benchmarks = benchmarks_by_arm.get((recipe, arm), [])
        cells = {benchmark: cell_by_run.get((recipe, arm, benchmark), NOT_RUN) for benchmark in benchmarks}
        rows[f"our {recipe} recipe", arm] = pd.Series(cells, dtype=object)
    comparison = pd.DataFrame(rows).T[published_cells.columns]
    return comparison.fillna(NOT_APPLICABLE).rename_axis(columns=None)


def _describe_gains(gains: pd.DataFrame) -> str:
    """Summarise the rows of `compare_arms` for one claim, as a conclusion followed by each benchmark's gain."""
    if gains.empty:
        return NOT_RUN
    verdicts = set(gains["verdict"])
    if verdicts == {"better"}:
        conclusion = "holds"
    elif "better" in verdicts:
        conclusion = "mixed"
    elif "worse" in verdicts:
        conclusion = "contradicted"
    else:
        conclusion = "not shown"
    significant_gains = gains[gains["verdict"] != "within noise"]
    if significant_gains["runs"].max() == 1:  # one run's interval excludes the variance across seeds
        conclusion += ", on one seed only"

    details = []
    for name, row in zip(get_benchmark_names(gains), gains.to_dict("records"), strict=True):
        unit = "run" if row["runs"] == 1 else "runs"
        details.append(f"{name} {row['gain']:+.1f} ({row['verdict']}, {row['runs']} {unit})")
    return f"{conclusion}: {'; '.join(details)}"


def _judge_claim(runs: pd.DataFrame, baseline: str) -> str:
    """Compare CLCL with `baseline` on the runs of one recipe that both have on the same data."""
    runs = runs[runs["arm"].isin([baseline, "CLCL"])]
    pairing_columns = list(runs.columns.intersection([*PAIRING_COLUMNS, "data"]))
    runs = runs[runs.groupby(pairing_columns, dropna=False)["arm"].transform("nunique") == 2]
    return NOT_RUN if runs.empty else _describe_gains(compare_arms(runs, baseline))


def build_verdict_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Check each claim of the paper against the test F1-fig of `runs`.

    Args:
        runs: Rows of `recorded("usage")` or of `run_trials`.

    Returns:
        Text cells, with a row per claim and a column per recipe: "holds", "mixed", "contradicted", "not shown" or
        "not run", followed by CLCL's gain on each benchmark where both arms were run on the same data.

    Raises:
        ValueError: As `summarise` does.
    """
    test_runs = _select_full_test_runs(exclude_vua_cls_runs(runs))
    columns = {}
    for recipe in ("fast", "paper"):
        recipe_runs = test_runs[test_runs["recipe"] == recipe]
        verdicts = {claim: _judge_claim(recipe_runs, baseline) for claim, baseline in _BASELINE_BY_CLAIM.items()}
        columns[f"{recipe} recipe"] = verdicts
    return pd.DataFrame(columns)
