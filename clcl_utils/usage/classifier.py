"""The estimator for CLCL."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.torch import load_file

from ..data.corpora import CORPORA, load_corpus_expressions
from ..data.tables import LABELS, Rows, as_usages, encode_labels
from ..encoding.hub import ModelSource
from ..encoding.pretrained import is_default_english_encoder
from ..encoding.tokenization import TokenizedDataset
from ..training import storage
from ..training.estimator import BaseEstimator, FitInputs
from ..training.languages import MIN_MULTILINGUAL_COUNT, check_languages, get_encoder_languages, get_row_languages
from .memory_bank import MemoryBankSampler
from .metrics import add_predictions
from .module import UsageModule
from .network import UsageNetwork
from .samplers import PairSampler, TripletSampler, get_sense_ids
from .settings import ENGLISH_ENCODERS, MULTILINGUAL_ENCODERS, RECIPES, UsageSettings
from .validation import concatenate_training_rows, validate_usage_tables
from .vocabulary import TargetVocabulary

_LANGUAGE_COLUMN_ADVICE = "If the detected language is wrong, give the table a `language` column."


class SingleClassWarning(UserWarning):
    """A trained model predicts the same class for every row."""


def _warn_if_almost_english(usages: pd.DataFrame, languages: list[str], encoder_name: str) -> None:
    """A few stray rows should not select the multilingual encoder unnoticed."""
    other_rows = usages.index[np.array(languages) != "en"]
    if 0 < len(other_rows) < 0.1 * len(usages):
        warnings.warn(
            f"{len(other_rows)} of {len(usages)} training rows are not English, such as row {other_rows[0]}, so the "
            f"encoder is {encoder_name}. Remove them to use the English encoder. {_LANGUAGE_COLUMN_ADVICE}",
            stacklevel=1,
        )


class UsageClassifier(BaseEstimator[UsageSettings, UsageNetwork]):
    """Classifies usages of idioms and metaphors as literal or figurative.

    Args:
        encoder: Hub id or directory of a pretrained encoder. With a saved model's directory, training continues from
            that model. By default it is the recipe's RoBERTa, or XLM-R if the training rows are not all English.
        recipe: "fast", "paper" or "best".
        seed: Seed of the head's weights, the order of the rows and dropout.
        **settings: Overrides of the recipe's settings, such as `curriculum="none"`. docs/api.md lists them.

    Attributes:
        vocabulary: The targets that the model was trained on.

    Raises:
        ValueError: The recipe or a setting is unknown or invalid, or a setting would have no effect.
    """

    recipes = RECIPES
    default_encoders = ENGLISH_ENCODERS
    recipe_version = 1
    saved_class_name = "UsageClassifier"
    dev_score_description = "the F1 of the figurative class, in per cent"
    card_summary = "Classifies usages of idioms and metaphors as literal or figurative."
    card_example = 'model.predict(["The joke [broke the ice]."])'
    card_compatibility_note = (
        "Use this call. The `pipeline` and `AutoModel` classes of transformers load only the encoder, not the "
        "classification head, so their predictions would be random."
    )

    def __init__(self, encoder: str | Path | None = None, recipe: str = "fast", seed: int = 0, **settings: Any) -> None:
        super().__init__(encoder, recipe, seed, settings)
        self.vocabulary = TargetVocabulary()

    def fit(self, train: Rows, dev: Rows | None = None, extra: Rows | None = None, **options: Any) -> Self:
        """Train from the pretrained encoder.

        Args:
            train: A labelled usages table.
            dev: Held-out labelled rows. The epoch with the best figurative F1 on them is kept, or else the last.
            extra: Further labelled rows, such as another corpus, which are trained on together with `train`.
            **options: How to train, such as `processes=2` or `log_with="tensorboard"`. docs/training.md lists them.

        Returns:
            This model.

        Raises:
            ValueError: A table is invalid, has test rows or one class only, or is in a language that the encoder does
                not know. Or `dev` contains training rows.
            FloatingPointError: The loss is not finite.
            KeyboardInterrupt: The user interrupted training. The model is partly trained.
        """
        return self._fit(train, dev, extra, options)

    def predict(self, usages: Rows) -> pd.DataFrame:
        """Classify each row. A row's result does not depend on the other rows.

        Args:
            usages: A usages table, or texts with marked targets.

        Returns:
            The same rows in the same order, with `prediction` and `p_figurative`.

        Raises:
            RuntimeError: The model is not trained.
            ValueError: A row is invalid, or is in a language that is not in `languages`.
        """
        self.require_fit("predict")
        usages = self._validate_inference_rows(usages)
        self._warn_if_interrupted()
        return add_predictions(usages, self.network.predict_probabilities(self._tokenize(self.network, usages)))

    def encode(self, usages: Rows) -> np.ndarray:
        """Compute the pooled vector x of each row. Before `fit`, it is that of the pretrained encoder.

        Args:
            usages: A usages table, or texts with marked targets.

        Returns:
            [row_count, hidden_size].

        Raises:
            ValueError: A row is invalid, or is in a language that is not in `languages`.
        """
        usages = self._validate_inference_rows(usages)
        self._warn_if_interrupted()
        return self.network.encode_rows(self._tokenize(self.network, usages), self.settings.pooling).cpu().numpy()

    def _validate_inference_rows(self, rows: Rows) -> pd.DataFrame:
        usages = as_usages(rows)
        if self.languages:
            advice = f"Use a model with a multilingual encoder. {_LANGUAGE_COLUMN_ADVICE}"
            check_languages(usages, get_row_languages(usages), self.languages, advice)
        return usages

    def _tokenize(self, network: UsageNetwork, usages: pd.DataFrame, merge_windows: bool = False) -> TokenizedDataset:
        texts = usages["text"].tolist()
        return network.encoder.tokenize(texts, usages["spans"].tolist(), self.settings.window, merge_windows)

    def validate_fit_inputs(self, train: Rows, dev: Rows | None = None, extra: Rows | None = None) -> FitInputs:
        train, dev, extra = validate_usage_tables(train, dev, extra)
        training_rows = concatenate_training_rows(train, extra)
        row_languages = get_row_languages(training_rows)
        training_languages = frozenset(row_languages)
        encoder_name = self.encoder_name
        if not self.is_encoder_named:
            encoder_name = (ENGLISH_ENCODERS if training_languages == {"en"} else MULTILINGUAL_ENCODERS)[self.recipe]
            _warn_if_almost_english(training_rows, row_languages, encoder_name)

        languages = frozenset(self.settings.languages or ())
        if not languages:
            languages = get_encoder_languages(ModelSource(encoder_name, self.settings.revision))
            if not languages or len(languages) >= MIN_MULTILINGUAL_COUNT:
                languages |= training_languages
        advice = f"Name a multilingual encoder or none, or set `languages`. {_LANGUAGE_COLUMN_ADVICE}"
        check_languages(training_rows, row_languages, languages, advice)
        if dev is not None:
            check_languages(dev, get_row_languages(dev), languages, advice)
        return FitInputs(train, dev, extra, encoder_name, training_languages, languages)

    def _build_network(self, source: ModelSource, head_config: dict[str, Any] | None) -> UsageNetwork:
        network = UsageNetwork(source, self.settings)
        head_path = Path(source.name, storage.HEAD_FILENAME)
        if head_config is None and head_path.exists():  # The encoder is a saved model, whose head is reused if it fits.
            saved_weights = load_file(head_path)
            saved_shapes = {name: weight.shape for name, weight in saved_weights.items()}
            if saved_shapes == {name: weight.shape for name, weight in network.head.state_dict().items()}:
                network.head.load_state_dict(saved_weights)
            else:
                message = f"The head saved in {source.name} does not match the setting `head`, so a new one is trained."
                warnings.warn(message, stacklevel=1)
        return network

    def _build_module(self, network: UsageNetwork, inputs: FitInputs, rng: np.random.Generator) -> UsageModule:
        encoder = network.encoder
        train = concatenate_training_rows(inputs.train, inputs.extra)
        dataset = self._tokenize(network, train, merge_windows=True)
        sampler: PairSampler
        if self.settings.pairs == "triplets":
            sampler = TripletSampler(get_sense_ids(train), rng)
        else:
            sampler = MemoryBankSampler(get_sense_ids(train), rng, encoder.hidden_size, encoder.device)

        unit_count = len(sampler.group_rows(dataset))
        settings = self.settings.resolve_defaults(unit_count, len(train), len(encoder.get_freezable_layers()))
        encoder.configure_training(settings.frozen_layers or 0, settings.train_embeddings, settings.dropout)
        dataset = network.cache_frozen_layers(dataset)
        dev = None
        if inputs.dev is not None:
            dev = network.cache_frozen_layers(self._tokenize(network, inputs.dev)), encode_labels(inputs.dev)
        return UsageModule(network, settings, dataset, sampler, dev, rng)

    def _on_training_end(self, module: UsageModule) -> None:
        self.difficulty = module.get_difficulty_table()
        self.details["no_positive"] = int((module.sampler.positives < 0).sum())
        self.details["no_negative"] = int((module.sampler.negatives < 0).sum())

    def _on_fit_end(self, inputs: FitInputs) -> None:
        super()._on_fit_end(inputs)
        self.vocabulary = TargetVocabulary.from_usages(concatenate_training_rows(inputs.train, inputs.extra))
        if not self.is_interrupted:
            self._warn_if_single_class(inputs.train if inputs.dev is None else inputs.dev)

    def _warn_if_single_class(self, usages: pd.DataFrame) -> None:
        """Predict ever larger samples of both labels. A working model passes on the first."""
        shuffled = usages.sample(frac=1, random_state=0)
        for rows_per_label in (4, 32, 256):
            sample = shuffled.groupby(encode_labels(shuffled)).head(rows_per_label)
            is_figurative = self.network.predict_probabilities(self._tokenize(self.network, sample)) > 0.5
            if is_figurative.any() and not is_figurative.all():
                return
        warnings.warn(
            f"The trained model predicts {LABELS[int(is_figurative[0])]!r} for all {len(sample)} rows that were "
            "checked. Add rows of the other class, or change `learning_rate`, `epochs` or `balance`.",
            SingleClassWarning,
            stacklevel=4,
        )

    def _get_inference_state(self) -> dict[str, Any]:
        corpus = self.details.get("corpus")
        is_builtin_corpus = corpus in CORPORA and self.vocabulary.idioms
        public_idioms = set(map(str.lower, load_corpus_expressions(corpus))) if is_builtin_corpus else set()
        return {"vocabulary": asdict(self.vocabulary.restrict_idioms(public_idioms))}

    def _load_inference_state(self, description: dict[str, Any]) -> None:
        if description["format"] > 1:
            self.vocabulary = TargetVocabulary.from_json_dict(description["vocabulary"])
            return
        self.vocabulary = TargetVocabulary.from_format_1(
            self.details.pop("targets", "idioms"), self.details.pop("expressions", [])
        )
        if is_default_english_encoder(description["encoder"]):
            self.languages = frozenset({"en"})
