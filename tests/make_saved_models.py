"""Add models and a checkpoint to tests/saved/, if their current format has none there yet."""

import tempfile
import warnings
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
from training_hooks import crash_after_steps

import clcl_utils as cu
from clcl_utils.notebook.tiny import build_tiny_encoder
from clcl_utils.training import checkpoints, storage

SAVED_DIRECTORY = Path(__file__).resolve().parent / "saved"


def fit_checkpointed_run(**options):
    encoder = SAVED_DIRECTORY / "format1" / "usage"
    model = cu.UsageClassifier(encoder, precision="fp32", epochs=2, batch_size=6, head="linear")
    usages = cu.load_usages("starter_idioms").head(16).drop(columns="split")
    # The stored run has its training rows as dev, and replaces the head of its encoder.
    with patch("clcl_utils.usage.validation.check_dev_is_held_out"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The head saved in")
        return model.fit(usages, usages, **options)


def save_checkpoint(directory):
    with crash_after_steps(4):
        fit_checkpointed_run(checkpoints=directory, checkpoint_seconds=0)


def save_models(directory):
    directory.mkdir(parents=True)
    usages = cu.load_usages("starter_idioms").head(16)
    senses = cu.load_senses("starter").drop(columns="split")
    with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        encoder = build_tiny_encoder(Path("tiny"), 300, 8)
        classifier = cu.UsageClassifier(encoder, precision="fp32", learning_rate=0.01).fit(cu.parts(usages)[0])
        sense_encoder = cu.SenseEncoder(encoder, "paper", precision="fp32", steps=3).fit(senses[:16], senses[16:32])
    classifier.save_pretrained(directory / "usage")
    sense_encoder.save_pretrained(directory / "senses")
    np.savetxt(directory / "usage.txt", classifier.predict(["We [broke the ice].", "It [sank]."]).p_figurative)
    np.savetxt(directory / "senses.txt", sense_encoder.encode("ins Gras beißen"))


if __name__ == "__main__":
    writers = {
        f"format{storage.FORMAT_VERSION}": save_models,
        f"checkpoint{checkpoints.FORMAT_VERSION}": save_checkpoint,
    }
    for name, write_fixture in writers.items():
        if not (SAVED_DIRECTORY / name).exists():
            write_fixture(SAVED_DIRECTORY / name)
