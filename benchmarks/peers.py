"""Usage classification with transformers' Trainer, and with the procedure of the paper's authors."""

import tempfile
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F
from transformers import (
    AutoModel,
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PrinterCallback,
    Trainer,
    TrainingArguments,
)

from clcl_utils.data.tables import encode_labels
from clcl_utils.encoding.hub import suppress_transformers_logging
from clcl_utils.encoding.tokenization import tokenize_targets
from clcl_utils.training.hardware import get_device, get_dtype
from clcl_utils.usage.metrics import score_classes

from .epoch_timer import EpochTimer
from .measuring import Row, measure_seconds

_IGNORED_LABEL = -100
_MAX_TOKEN_COUNT = 512
_EVALUATION_BATCH_SIZE = 32
_AUTHORS_BATCH_SIZE = 16


@dataclass(frozen=True)
class TokenClassificationData:
    """Usages as token classification.

    Attributes:
        examples: `input_ids` and `labels` of each passage. Each token of a target has the target's label.
        targets: The example index and the token indices of each usage.
    """

    examples: list[dict[str, list[int]]]
    targets: list[tuple[int, list[int]]]


def _build_token_data(tokenizer: PreTrainedTokenizerBase, usages: pd.DataFrame, window: int) -> TokenClassificationData:
    dataset = tokenize_targets(
        tokenizer, usages["text"].tolist(), usages["spans"].tolist(), window, _MAX_TOKEN_COUNT, True
    )
    examples = [{"input_ids": ids.tolist(), "labels": [_IGNORED_LABEL] * len(ids)} for ids in dataset.passages]
    targets = list(zip(dataset.passage_indices, dataset.target_positions, strict=True))
    for (example_index, token_indices), label in zip(targets, encode_labels(usages).tolist(), strict=True):
        for token_index in token_indices:
            examples[example_index]["labels"][token_index] = label
    return TokenClassificationData(examples, targets)


@torch.no_grad()
def _compute_dev_f1(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dev: pd.DataFrame | None, window: int
) -> float:
    """Return F1-fig, where a target is figurative if the mean logit margin of its tokens is positive."""
    if dev is None:
        return np.nan
    data = _build_token_data(tokenizer, dev, window)
    collate = DataCollatorForTokenClassification(tokenizer)
    shortest_first = np.argsort([len(example["input_ids"]) for example in data.examples])
    margins_by_example: dict[int, torch.Tensor] = {}
    model.eval()
    for example_indices in np.array_split(shortest_first, len(data.examples) // _EVALUATION_BATCH_SIZE + 1):
        batch = collate([data.examples[index] for index in example_indices]).to(model.device)
        logits = model(**batch).logits  # [example_count, token_count, 2]
        margins_by_example.update(zip(example_indices, logits[..., 1] - logits[..., 0], strict=True))
    margins = [margins_by_example[index][token_indices].mean().item() for index, token_indices in data.targets]
    return score_classes(encode_labels(dev), np.array(margins) > 0)["f1_fig"]


def measure_trainer(encoder: str, train: pd.DataFrame, dev: pd.DataFrame | None, settings: Row) -> Row:
    """Time Trainer in its fastest configuration: half precision, fused AdamW and grouping by length.

    Args:
        encoder: Hub id or directory.
        train: Training rows.
        dev: Rows to score after each epoch, or None to time the first epoch.
        settings: `epochs`, `batch_size` and `learning_rate`, and optionally `frozen_layers`, `window` and `precision`.

    Returns:
        The best `dev_f1`, and the `epochs` and training `seconds` that reach it, excluding evaluation.
    """
    torch.manual_seed(0)
    with suppress_transformers_logging():
        model = AutoModelForTokenClassification.from_pretrained(encoder)
        tokenizer = AutoTokenizer.from_pretrained(encoder)
    if frozen_layer_count := settings.get("frozen_layers"):
        model.base_model.embeddings.requires_grad_(False)
        model.base_model.encoder.layer[:frozen_layer_count].requires_grad_(False)

    window = settings.get("window", 126)
    dtype = get_dtype(settings.get("precision", "auto"), get_device())
    timer = EpochTimer(partial(_compute_dev_f1, model, tokenizer, dev, window))
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = TrainingArguments(
            output_directory,
            num_train_epochs=settings["epochs"],
            per_device_train_batch_size=settings["batch_size"],
            learning_rate=settings["learning_rate"],
            warmup_steps=0.1,
            weight_decay=0.01,
            optim="adamw_torch_fused",
            bf16=dtype == torch.bfloat16,
            fp16=dtype == torch.float16,
            use_cpu=get_device().type == "cpu",
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        examples = _build_token_data(tokenizer, train, window).examples
        trainer = Trainer(model, arguments, DataCollatorForTokenClassification(tokenizer), examples, callbacks=[timer])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return timer.get_best_epoch("dev_f1")


def measure_authors_epoch(encoder: str, train: pd.DataFrame) -> Row:
    """Extrapolate the `seconds` of an epoch of the authors' procedure from one step, after a warm-up on two rows.

    It uses fp32, pads to 128 tokens, and makes three forward passes to train and three to score difficulty.
    """
    with suppress_transformers_logging():
        model = AutoModel.from_pretrained(encoder).to(get_device())
        tokenizer = AutoTokenizer.from_pretrained(encoder)
    head = torch.nn.Linear(model.config.hidden_size, 2).to(model.device)
    optimizer = torch.optim.AdamW([*model.parameters(), *head.parameters()], 3e-5)

    def encode_sample(batch_size: int, seed: int) -> torch.Tensor:
        texts = train["text"].sample(batch_size, random_state=seed).tolist()
        batch = tokenizer(texts, padding="max_length", truncation=True, max_length=128, return_tensors="pt")
        return model(**batch.to(model.device)).last_hidden_state[:, 0]  # [batch_size, hidden_size]

    def compute_loss(batch_size: int) -> torch.Tensor:
        anchors = encode_sample(batch_size, seed=0)
        positives = encode_sample(batch_size, seed=1)
        negatives = encode_sample(batch_size, seed=2)
        margins = F.cosine_similarity(anchors, positives) - F.cosine_similarity(anchors, negatives)
        return -F.logsigmoid(margins).mean() - head(anchors).log_softmax(1)[:, 1].mean()

    def run_step(batch_size: int) -> None:
        model.train()
        compute_loss(batch_size).backward()
        optimizer.step()
        optimizer.zero_grad()
        model.eval()
        with torch.no_grad():
            compute_loss(batch_size).item()

    run_step(batch_size=2)
    step_seconds = measure_seconds(partial(run_step, _AUTHORS_BATCH_SIZE))
    return {"seconds": step_seconds * len(train) / _AUTHORS_BATCH_SIZE}
