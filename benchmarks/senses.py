"""`SenseEncoder.fit`, compared with fine-tuning in sentence-transformers."""

import tempfile

import pandas as pd
import torch
from datasets import Dataset
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

import clcl_utils as cu
from clcl_utils.senses.retrieval import compute_mean_reciprocal_rank
from clcl_utils.training.hardware import get_device, get_dtype

from .epoch_timer import EpochTimer
from .measuring import LABSE, Row, record_benchmark, run_isolated


def build_translation_pairs(train: pd.DataFrame) -> Dataset:
    """Return the smallest set of German-English pairs of one sense that contains every phrase of `train`."""
    pairs = []
    for _, phrases in train.groupby("sense"):
        german = phrases.loc[phrases["language"] == "de", "text"].tolist()
        english = phrases.loc[phrases["language"] == "en", "text"].tolist()
        if not german or not english:
            continue
        for index in range(max(len(german), len(english))):
            pairs.append({"anchor": german[index % len(german)], "positive": english[index % len(english)]})
    return Dataset.from_list(pairs)


def measure_sentence_transformers_fit(encoder: str, train: pd.DataFrame, dev: pd.DataFrame) -> Row:
    """Return the best `dev_mrr` of three epochs, and the training `seconds` that reach it, excluding evaluation."""
    model = SentenceTransformer(encoder)
    model[0].auto_model.get_input_embeddings().requires_grad_(False)
    timer = EpochTimer(lambda: compute_mean_reciprocal_rank(dev, model.encode(dev["text"].tolist())))
    directions = ("query_to_doc", "doc_to_query")
    loss = MultipleNegativesRankingLoss(model, directions=directions, partition_mode="per_direction")
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = SentenceTransformerTrainingArguments(
            output_directory,
            num_train_epochs=3,
            per_device_train_batch_size=64,
            learning_rate=4e-5,
            warmup_steps=0.1,
            bf16=get_dtype("auto", get_device()) == torch.bfloat16,
            use_cpu=get_device().type == "cpu",
            optim="adamw_torch_fused",
            batch_sampler="no_duplicates",
            save_strategy="no",
            report_to="none",
        )
        pairs = build_translation_pairs(train)
        SentenceTransformerTrainer(model, arguments, pairs, loss=loss, callbacks=[timer]).train()
    return timer.get_best_epoch("dev_mrr")


def measure_sense_fit(encoder: str, train: pd.DataFrame, dev: pd.DataFrame, settings: Row) -> Row:
    """Return the `seconds` of `SenseEncoder(encoder, **settings).fit(train)`, and its last epoch's `dev_mrr`."""
    model = cu.SenseEncoder(encoder, **settings).fit(train)
    return {"seconds": model.details["seconds"], "dev_mrr": compute_mean_reciprocal_rank(dev, model.encode(dev))}


def benchmark_sense_training() -> None:
    """Measure the time to the dev MRR of sentence-transformers, with LaBSE on Ding's idioms."""
    train, dev, _ = cu.parts(cu.load_senses("ding"))
    systems = {
        "sentence-transformers": run_isolated(measure_sentence_transformers_fit, LABSE, train, dev),
        "fast": run_isolated(measure_sense_fit, LABSE, train, dev, {}),
        "fast, graded loss": run_isolated(measure_sense_fit, LABSE, train, dev, {"loss": "graded"}),
    }
    record_benchmark("Ding training", systems)
