"""The figures, checked through the data and the texts that they draw."""

import io
import subprocess
import sys
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import clcl_utils as cu
from clcl_utils.plots import senses as sense_plots
from clcl_utils.plots import usage as usage_plots
from clcl_utils.plots.style import LABEL_COLOURS

INVALID_MATHTEXT = r"_costs $\nope_$"


@pytest.fixture(autouse=True)
def skip_projection(monkeypatch):
    """Use the first two dimensions, because importing UMAP is slow."""
    for module in (sense_plots, usage_plots):
        monkeypatch.setattr(module, "project_vectors", lambda vectors, *_: vectors[:, :2])


def make_usages(**columns):
    defaults = {
        "expression": ["ran", "Ran", "sat", "sat"],
        "label": ["wörtlich", "Idiomatic", " FIGURATIVE ", "metaphorical"],
        "split": ["Training", "validation", "TEST", "test"],
    }
    return pd.DataFrame(defaults | columns, index=[5, 5, 2, 9])


def make_senses(**columns):
    defaults = {"text": list("abcd"), "language": ["German", "en", "DE", "English"], "sense": [1, 1, 2, 2]}
    return pd.DataFrame(defaults | columns)


def make_summary(**columns):
    defaults = {"corpus": "mohx", "scheme": "random", "recipe": "fast", "share": 1.0, "split": "test", "arm": "CLCL"}
    scores = {"f1_fig": 80.0, "low": 78.0, "high": 82.0, "always_figurative": 60.0, "gain": 80.0, "verdict": "better"}
    return pd.DataFrame(defaults | scores | columns)


def make_model(epoch_count, is_interrupted=False):
    epochs = np.arange(1, epoch_count + 1)
    scores = [(row, epoch, row / 10 + epoch / 100) for epoch in range(epoch_count + 1) for row in range(3)]
    return SimpleNamespace(
        history=pd.DataFrame({"epoch": epochs, "dev_score": 70.0 + epochs, "kept": epochs == epoch_count}),
        steps=pd.DataFrame({"step": [1, 2], "epoch": [1, 2], "loss": [0.7, 0.5]}),
        difficulty=pd.DataFrame(scores, columns=["row", "epoch", "d"]),
        is_interrupted=is_interrupted,
    )


def get_legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def get_point_heights(figure):
    return [line.get_ydata()[0] for line in figure.axes[0].lines if line.get_marker() not in ("None", "*")]


def test_plots_do_not_import_torch():
    program = "import sys, clcl_utils.plots; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_highlight_escapes_html():
    table = pd.DataFrame({"text": ["<script>x</script> & [sank]"], "<note>": ["<i>"]})
    html = cu.plots.highlight(table, "<note>").data
    assert "&lt;script&gt;x&lt;/script&gt; &amp; <mark" in html
    assert ">sank</mark>" in html
    assert "<i>" not in html
    assert "<note>" not in html


@pytest.mark.parametrize(("label", "expected"), [("Idiomatic", "figurative"), ("", "literal"), (None, "literal")])
def test_highlight_colours_by_label_or_else_prediction(label, expected):
    table = pd.DataFrame({"text": ["It [sank]"], "label": [label], "prediction": "literal"})
    assert LABEL_COLOURS[expected] in cu.plots.highlight(table).data


def test_label_balance_normalizes_labels_splits_and_expressions():
    figure = cu.plots.label_balance(make_usages())
    assert figure.get_suptitle() == "75% of usages are figurative, and 50% of expressions occur in both senses"
    literal_bars, figurative_bars = figure.axes[0].containers
    assert {round(bar.get_center()[0]): bar.get_height() for bar in literal_bars} == {0: 1}
    assert {round(bar.get_center()[0]): bar.get_height() for bar in figurative_bars} == {1: 1, 2: 2}


def test_label_balance_reports_unlabelled_rows_and_needs_no_split():
    usages = pd.DataFrame({"text": ["I [ran]", "It [runs]", "We [sat]"], "label": ["literal", "idiom", None]})
    assert cu.plots.label_balance(usages).get_suptitle().splitlines() == [
        "50% of usages are figurative, and 100% of expressions occur in both senses",
        "(without 1 unlabelled of 3 rows)",
    ]


@pytest.mark.parametrize(("column", "value"), [("label", 1), ("label", None), ("split", "holdout")])
def test_label_balance_refuses_unknown_values(column, value):
    with pytest.raises(ValueError, match=f"`{column}`"):
        cu.plots.label_balance(make_usages(**{column: value}))


def test_split_map_normalizes_splits_and_expressions():
    panel = cu.plots.split_map({"mine": make_usages()}).axes[0]
    assert panel.get_title() == "mine: 50% are in several splits"
    assert [sum(bars.datavalues) for bars in panel.containers] == [1, 1, 2]


def test_usage_maps_normalizes_labels():
    model = SimpleNamespace(encode=lambda _: np.eye(4))
    panel = cu.plots.usage_maps(make_usages(), {"model": model}, "title").axes[0]
    assert [len(points.get_offsets()) for points in panel.collections] == [1, 3]


def test_sense_map_normalizes_languages():
    assert get_legend_labels(cu.plots.sense_map(make_senses(), {"system": np.eye(4)})) == ["b", "d", "de", "en"]


def test_sense_map_samples_a_large_table_and_keeps_the_marked_senses(monkeypatch):
    monkeypatch.setattr(sense_plots, "MAX_MAP_PHRASES", 10)
    senses = make_senses(text="x", language="en", sense=[*range(46), 0, 0, 0, 0])
    figure = cu.plots.sense_map(senses, {"system": np.eye(50)}, marked=1)
    assert [len(points.get_offsets()) for points in figure.axes[0].collections] == [10, 5]
    assert figure.get_suptitle().endswith("(a sample of 10 of 50 phrases)")


@pytest.mark.parametrize(("point_count", "message"), [(3, "4 points or more"), (10_001, "at most 10,000")])
def test_projection_limits(point_count, message):
    with pytest.raises(ValueError, match=message):
        cu.plots.projection.project_vectors(np.ones((point_count, 2)), "UMAP", 0)


@pytest.mark.parametrize("name", ["split_map", "sense_map", "gains", "learning_curve", "transfer", "sweeps"])
def test_user_text_is_drawn_literally_without_the_notebook_style(name):
    transfer_row = {"source": "a", "target": "b", "system": INVALID_MATHTEXT, "f1_fig": 1, "auc": 2, "mcc": 3}
    arguments = {
        "split_map": [{"mine": make_usages(expression=["ran", "ran", "sat", INVALID_MATHTEXT])}],
        "sense_map": [make_senses(text=[INVALID_MATHTEXT] * 4), {"system": np.eye(4)}],
        "gains": [make_summary(arm=["CLCL", INVALID_MATHTEXT]), "title"],
        "learning_curve": [make_summary(arm=[INVALID_MATHTEXT]), "title"],
        "transfer": [[transfer_row | {"system": "CLCL"}, transfer_row], "title"],
        "sweeps": [pd.DataFrame({"sweep": "s", "choice": [None, INVALID_MATHTEXT], "dev_mrr": 1, "dev_loss": 1}), ""],
    }
    with plt.rc_context({"text.parse_math": True}):
        figure = getattr(cu.plots, name)(*arguments[name])
        figure.savefig(io.BytesIO(), dpi=20)
    assert INVALID_MATHTEXT in [text.get_text() for text in figure.findobj(Text)]


def test_versus_published_draws_each_series_at_its_own_height():
    ours = make_summary(recipe=["fast", "fast", "fast", "best"], arm=["CLCL", "CLCL, 1 epoch", "static", "CLCL"])
    published = cu.recorded("published")
    figure = cu.plots.versus_published(ours, published)
    heights = get_point_heights(figure)
    assert len(set(heights)) == 4
    assert len({round(height) for height in heights}) == 1
    assert get_legend_labels(figure)[2:] == [
        "ours, fast recipe",
        "ours, fast recipe, 1 epoch",
        "ours, fast recipe, static",
        "ours, best recipe",
    ]
    paper_score = published.query("corpus == 'mohx' and system == 'CLCL'").f1_fig.item()
    assert figure.axes[0].lines[-1].get_xdata()[0] == pytest.approx(80 - paper_score)


def test_versus_published_refuses_an_unpublished_benchmark():
    with pytest.raises(ValueError, match="no CLCL score for mine.csv"):
        cu.plots.versus_published(make_summary(corpus=["mine.csv"]), cu.recorded("published"))


def test_dev_and_test_rows_of_one_arm_are_separate_series():
    summary = make_summary(split=["dev", "test"])
    assert get_point_heights(cu.plots.gains(summary, "title")) == [0, 1]
    assert get_legend_labels(cu.plots.learning_curve(summary, "title"))[:2] == ["CLCL, split dev", "CLCL, split test"]


def test_training_figures():
    assert cu.plots.losses(make_model(2)).get_suptitle() == "Training keeps epoch 2 of 2"
    figure = cu.plots.difficulty(make_model(2))
    assert figure.get_suptitle() == "The median d goes from 0.10 to 0.12"
    assert figure.axes[1].get_title() == "rank correlation 1.00"


@pytest.mark.parametrize("name", ["losses", "difficulty"])
def test_run_interrupted_in_its_first_epoch_is_marked(name):
    assert getattr(cu.plots, name)(make_model(0, is_interrupted=True)).get_suptitle().startswith("Interrupted run.")


@pytest.mark.parametrize("name", ["losses", "difficulty"])
def test_unfitted_model_is_refused(name):
    with pytest.raises(ValueError, match="Call `fit` first"):
        getattr(cu.plots, name)(SimpleNamespace(steps=pd.DataFrame()))
