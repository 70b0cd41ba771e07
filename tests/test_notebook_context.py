"""`cu.setup`, and the protection of edited outputs and of a finished run's outputs."""

import random
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import clcl_utils as cu
from clcl_utils.notebook.outputs import MANIFEST_NAME, write_output


class StubModel:
    """The attributes that the context reads, without an encoder."""

    def __init__(self, weights, is_interrupted=False, epoch_count=1):
        self.weights = weights
        self.is_interrupted = is_interrupted
        self.history = pd.DataFrame({"epoch": range(epoch_count)})

    def save_pretrained(self, directory):
        directory.mkdir(exist_ok=True)
        (directory / "weights").write_text(self.weights)


@pytest.fixture
def context(tmp_path):
    return cu.setup("notebook", output=tmp_path)


def list_outputs(context):
    return sorted(path.name for path in context.output_directory.glob("[!.]*"))


def read_outputs(context):
    return {path: path.read_bytes() for path in context.output_directory.rglob("[!.]*") if path.is_file()}


def test_parameters_override_the_profile_and_paths_expand(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    cu.export(cu.load_usages("starter_idioms").head(100), tmp_path / "my {rows}.csv")

    context = cu.setup("notebook", "benchmark", "~/my {outputs}", corpus="~/my {rows}.csv", encoder="~/my encoder")

    assert context.output_directory == tmp_path / "my {outputs}" / "notebook"
    assert context.output_directory.is_dir()
    assert context.cache_directory == tmp_path / "my {outputs}" / "cache"
    assert Path(context.encoder) == tmp_path / "my encoder"
    assert (context.sense_corpus, context.sense_encoder) == ("ding", "")
    assert len(context.load_usages()) == 100


@pytest.mark.parametrize(
    ("corpus", "expected_scheme"),
    [("", "typebased"), ("magpie", "typebased"), ("vua18", "random"), ("mohx", "random"), ("mine.xlsx", "random")],
)
def test_default_scheme(tmp_path, corpus, expected_scheme):
    assert cu.setup("notebook", output=tmp_path, corpus=corpus).scheme == expected_scheme


def test_unedited_output_is_replaced_without_a_message(context, capsys):
    for score in (1, 2):
        context.save_artifact("scores", pd.DataFrame({"f1": [score]}))
        context.export_table("judged.xlsx", pd.DataFrame({"f1": [score]}))
        context.save_model("model", StubModel(str(score)))
        (context.output_directory / "model/.ipynb_checkpoints").mkdir(exist_ok=True)  # JupyterLab viewed a file

    assert list_outputs(context) == ["judged.xlsx", "model", "scores.csv"]
    assert pd.read_csv(context.output_directory / "scores.csv").f1.tolist() == [2]
    assert pd.read_excel(context.output_directory / "judged.xlsx", engine="openpyxl").f1.tolist() == [2]
    assert (context.output_directory / "model/weights").read_text() == "2"
    assert capsys.readouterr().err == ""


def test_labels_added_to_an_export_survive_reruns(context, capsys):
    table = pd.DataFrame({"text": ["He [hit the roof]."], "label": [None]})
    edited_path = context.export_table("judged.xlsx", table)
    workbook = openpyxl.load_workbook(edited_path)
    workbook.active["B2"] = "figurative"
    workbook.save(edited_path)

    new_paths = [context.export_table("judged.xlsx", table) for _ in range(2)]

    assert pd.read_excel(edited_path, engine="openpyxl").label.tolist() == ["figurative"]
    assert new_paths == [context.output_directory / "judged-2.xlsx"] * 2
    assert str(new_paths[0]) in capsys.readouterr().err


def test_edited_model_and_figure_survive(context):
    context.save_model("model", StubModel("first"))
    context.save_artifact("losses", Figure())
    (context.output_directory / "model/weights").write_text("fine-tuned")
    (context.output_directory / "losses.png").write_text("cropped")
    edited_outputs = read_outputs(context)

    context.save_model("model", StubModel("second"))
    context.save_artifact("losses", Figure())

    assert edited_outputs.items() <= read_outputs(context).items()
    assert list_outputs(context) == ["losses-2.png", "losses.png", "model", "model-2"]


@pytest.mark.parametrize("manifest", [None, "{ truncated"])
def test_file_without_a_manifest_entry_survives(tmp_path, manifest):
    (tmp_path / "scores.csv").write_text("from an earlier release")
    if manifest:
        (tmp_path / MANIFEST_NAME).write_text(manifest)

    assert write_output(tmp_path / "scores.csv", b"new").name == "scores-2.csv"
    assert (tmp_path / "scores.csv").read_text() == "from an earlier release"


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_writes_edits_and_deletions_loses_an_edit(tmp_path, seed):
    rng = random.Random(seed)
    edits = {}
    for step in range(40):
        output_path = write_output(tmp_path / "table.csv", f"output {step}".encode())
        assert output_path.read_text() == f"output {step}"
        assert {path: path.read_text() for path in edits} == edits
        path = rng.choice(sorted(tmp_path.glob("*.csv")))
        if rng.random() < 0.3:
            edits[path] = f"edit {step}"
            path.write_text(edits[path])
        elif rng.random() < 0.2:
            edits.pop(path, None)
            path.unlink()


@pytest.mark.parametrize("model", [StubModel("partial", is_interrupted=True), StubModel("untrained", epoch_count=0)])
def test_interrupted_results_are_marked_and_do_not_replace_finished_ones(context, capsys, model):
    def save_results(model, figure):
        table = pd.DataFrame({"weights": [model.weights]})
        context.save_artifact("scores", table, model)
        context.save_artifact("losses", figure, model)
        context.export_table("judged.csv", table, model)
        context.save_model("model", model)

    finished_figure = Figure()
    save_results(StubModel("finished"), finished_figure)
    finished_outputs = read_outputs(context)
    assert capsys.readouterr().err == ""
    assert not finished_figure.texts

    interrupted_figure = Figure()
    save_results(model, interrupted_figure)

    assert finished_outputs.items() <= read_outputs(context).items()
    assert [name for name in list_outputs(context) if "-" in name] == [
        "judged-interrupted.csv",
        "losses-interrupted.png",
        "model-interrupted",
        "scores-interrupted.csv",
    ]
    assert [text.get_text() for text in interrupted_figure.texts] == ["Interrupted model"]
    assert capsys.readouterr().err.count("INTERRUPTED MODEL") == 4
