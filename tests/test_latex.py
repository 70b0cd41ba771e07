import re

import numpy as np
import pandas as pd
import pytest
from synthetic_runs import simulate_runs

import clcl_utils as cu
from clcl_utils.experiments import build_comparison_table, build_verdict_table, to_latex


def parse_rows(latex):
    """Return the cells of the header rows and the body rows."""
    lines = [line.removesuffix("\\\\") for line in latex.splitlines() if line.endswith("\\\\")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)&", line)] for line in lines]


@pytest.fixture(scope="module")
def runs():
    return simulate_runs({"weak": 0.6, "base": 0.5, "strong": 0.3}, [0])


def test_summary_has_a_row_per_arm_and_a_column_per_benchmark(runs):
    summary = cu.summarise(pd.concat([runs, runs.head(2).assign(corpus="vnc")]))
    summary = summary.assign(f1_fig=[70, 80, 90.04, 61.26, 60], low=50, high=95.5)
    assert to_latex(summary, caption="F1 (%)", label="tab:main_results").splitlines() == [
        r"\begin{table}",
        r"\centering",
        r"\caption{F1 (\%)}",
        r"\label{tab:main_results}",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r" & MOH-X & VNC, random \\",
        r"\midrule",
        r"weak & 70.0 (50.0, 95.5) & \textbf{61.3} (50.0, 95.5) \\",
        r"base & 80.0 (50.0, 95.5) & 60.0 (50.0, 95.5) \\",
        r"strong & \textbf{90.0} (50.0, 95.5) & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def test_splits_shares_and_recipes_keep_separate_cells(runs):
    variants = [runs, runs.assign(split="dev"), runs.assign(share=0.125), runs.assign(share=0.12, recipe="paper")]
    rows = parse_rows(to_latex(cu.summarise(pd.concat(variants)), score="accuracy", precision=2))
    cells = [cell for row in rows for cell in row]
    assert cells.count(f"{runs.accuracy[0]:.2f}") == 4
    assert {"dev", "paper", r"12.5\%"} <= set(cells)


def test_only_a_positive_gain_is_bold(runs):
    differences = cu.compare_arms(runs, "base").assign(gain=[-2, 1.5], low=[-3, -0.5], high=[-1, 3])
    assert parse_rows(to_latex(differences))[1:] == [
        ["weak", "$-$2.0 ($-$3.0, $-$1.0)"],
        ["strong", r"\textbf{+1.5} ($-$0.5, +3.0)"],
    ]
    assert "textbf" not in to_latex(cu.compare_arms(runs, "strong"))


def test_tables_of_the_paper_are_exported():
    runs = simulate_runs({"CLCL": 0.2, "no curriculum": 0.5}, [0])
    rows = parse_rows(to_latex(build_comparison_table(runs, 4)))
    assert rows[1] == ["published", "no curriculum", "78.1", "73.5", "83.3"]
    assert rows[3] == ["", "CLCL", r"\textbf{78.4}", r"\textbf{74.4}", "83.4"]
    assert rows[-1][-1].startswith(rf"\textbf{{{runs.f1_fig[0]:.1f}}} $\pm$ ")
    assert r"{lp{0.30\linewidth}r}" in to_latex(build_verdict_table(runs))


def test_numeric_table_bolds_ties_and_minima_but_no_counts():
    table = pd.DataFrame({"mrr": [0.5, 0.5001, np.nan], "loss": [0.3, 0.2, 0.4], "rows": [10, 20, 30]})
    assert parse_rows(to_latex(table, lower_is_better=["loss"])) == [
        ["mrr", "loss", "rows"],
        [r"\textbf{0.500}", "0.300", "10"],
        [r"\textbf{0.500}", r"\textbf{0.200}", "20"],
        ["--", "0.400", "30"],
    ]
    assert "textbf" not in to_latex(table, bold_best=False)


@pytest.mark.parametrize("seed", range(5))
def test_special_characters_are_escaped_everywhere(seed):
    text = "".join(np.random.default_rng(seed).permutation(list("\\&%$#_{}~^<>|[*\nab")))
    latex = to_latex(pd.DataFrame({text: [text, f"1 ({text})"]}, index=[text, "x"]), caption=text, bold_best=False)
    header, *body = parse_rows(latex)
    caption = re.search(r"\\caption\{(.*)\}", latex)[1]
    for cell in [caption, header[1], *body[0], body[1][1]]:
        unescaped = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[\[*]\}", "", cell)
        assert set("ab") <= set(unescaped) <= set("ab 1()")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame(), {}, "empty"),
        (pd.DataFrame({"mrr": [0.5]}), {"score": "mrr"}, "`score` applies only"),
        (pd.DataFrame({"loss": [0.5]}), {"lower_is_better": ["los"]}, "Did you mean 'loss'"),
    ],
)
def test_inapplicable_arguments_are_rejected(table, options, message):
    with pytest.raises(ValueError, match=message):
        to_latex(table, **options)
