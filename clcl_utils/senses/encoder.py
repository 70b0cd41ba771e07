"""The estimator for idiom sense clustering."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from ..data.duplicates import get_text_key
from ..data.tables import Rows, as_senses, as_table, refuse_test_rows, require_columns, to_dataframe
from ..encoding.hub import ModelSource
from ..io.validation import check_choice
from ..text.languages import normalize_language
from ..text.words import normalize_text
from ..training.estimator import BaseEstimator, FitInputs
from ..training.languages import MIN_MULTILINGUAL_COUNT, check_languages, get_encoder_languages
from ..training.settings import PositiveInt, validate_setting
from ..training.validation import check_dev_is_held_out
from .matching import choose_threshold
from .module import PhraseDataset, SenseModule
from .network import SenseNetwork
from .retrieval import iterate_similarities
from .settings import ENCODERS, RECIPES, SenseSettings

NO_MATCH = "no match"


def _validate_training_senses(rows: Rows) -> pd.DataFrame:
    senses = as_senses(rows)
    refuse_test_rows(senses)
    if senses["sense"].nunique() < 2:
        raise ValueError("The table has one sense only. It needs two or more.")
    return senses


def _get_phrase_keys(senses: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(zip(map(get_text_key, senses["text"]), senses["language"], strict=True))


def _get_language_key(name: object) -> str:
    """Return the code of a language, or the lowercased name of a variety that has none."""
    try:
        return normalize_language(name)
    except ValueError:
        return str(name).strip().lower()


class SenseEncoder(BaseEstimator[SenseSettings, SenseNetwork]):
    """Maps idioms with the same meaning to nearby vectors, across languages. It also works before `fit`.

    Args:
        encoder: Hub id or directory of a pretrained encoder. By default LaBSE for "fast", and XLM-R for "paper".
        recipe: "fast" or "paper".
        seed: Seed of the head's weights, the batches and dropout.
        **settings: Overrides of the recipe's settings, such as `pooling="max"`. docs/api.md lists them.

    Attributes:
        threshold: The lowest similarity at which `infer` names a sense. `fit` selects it on the dev set.

    Raises:
        ValueError: The recipe or a setting is unknown or invalid, or a setting would have no effect.
    """

    recipes = RECIPES
    default_encoders = ENCODERS
    recipe_version = 1
    saved_class_name = "SenseEncoder"
    dev_score_description = "the mean reciprocal rank of a translation"
    card_summary = "Maps idioms with the same meaning to nearby vectors, across languages."
    card_example = 'model.encode(["ins Gras beißen", "kick the bucket"])'
    card_compatibility_note = "`SentenceTransformer(directory).encode` gives the same vectors."

    def __init__(self, encoder: str | Path | None = None, recipe: str = "fast", seed: int = 0, **settings: Any) -> None:
        super().__init__(encoder, recipe, seed, settings)
        self.threshold: float | None = None
        self._corpus_vectors: dict[str | None, tuple[list[str], np.ndarray]] = {}  # the cache of `nearest`

    def fit(self, train: Rows, dev: Rows | None = None, extra: Rows | None = None, **options: Any) -> Self:
        """Train from the pretrained encoder.

        Args:
            train: A senses table.
            dev: Held-out senses. The epoch with the best MRR on them is kept, and they set `threshold`.
            extra: Further senses, the most useful first. Each is in one epoch only.
            **options: How to train, such as `processes=2`. docs/training.md lists them.

        Returns:
            This model.

        Raises:
            ValueError: A table is invalid, has test rows, or is in a language that the encoder does not know. Or
                `dev` contains training rows.
            FloatingPointError: The loss is not finite.
            KeyboardInterrupt: The user interrupted training. The model is partly trained.
        """
        return self._fit(train, dev, extra, options)

    def encode(self, phrases: Rows) -> np.ndarray:
        """Compute the sense vectors of phrases.

        Args:
            phrases: One text, a list of texts, or a table with a `text` column.

        Returns:
            [phrase_count, size] unit vectors.

        Raises:
            ValueError: A text is blank, or the table's `language` column has one that is not in `languages`.
        """
        table = as_table(phrases)
        if self.languages and "language" in table:
            self._check_languages(table, self.languages)
        self._warn_if_interrupted()
        dataset = self.network.tokenize([normalize_text(text) for text in table["text"]])
        return F.normalize(self.network.predict_head_outputs(dataset)).cpu().numpy()

    def nearest(self, phrases: Rows, among: Rows, language: str | None = None, k: int = 5) -> pd.DataFrame:
        """Search for the most similar phrases.

        Args:
            phrases: The queries.
            among: The phrases to search. A repeated text counts once. Their vectors are cached for the next call.
            language: Search only the rows of `among` in this language.
            k: Number of results per query.

        Returns:
            `k` rows per query, with `query`, `rank`, `similarity` and the columns of `among`.

        Raises:
            ValueError: `k` is not positive, a text is blank, or `among` has no row in `language`.
        """
        k = validate_setting("k", k, PositiveInt)
        queries = as_table(phrases)
        # A valid table is not copied, because it may be large. `encode` validates its texts.
        corpus = among if isinstance(among, pd.DataFrame) and "text" in among and len(among) else as_table(among)
        if language is not None:
            if "language" not in corpus:
                require_columns(corpus, "language")
            language = _get_language_key(language)
            keys = {name: _get_language_key(name) for name in corpus["language"].unique()}
            check_choice("language", language, sorted(set(keys.values())))
            corpus = corpus[corpus["language"].isin([name for name in keys if keys[name] == language])]
        corpus = corpus[~corpus["text"].duplicated()]
        texts = corpus["text"].tolist()
        if language not in self._corpus_vectors or self._corpus_vectors[language][0] != texts:
            self._corpus_vectors[language] = texts, self.encode(corpus)

        k = min(k, len(corpus))
        similarity_chunks = iterate_similarities(self.encode(queries), self._corpus_vectors[language][1])
        top_chunks = [torch.from_numpy(cosines).topk(k) for _, cosines in similarity_chunks]
        results = pd.DataFrame(
            {
                "query": np.repeat(queries["text"].to_numpy(dtype=object), k),
                "rank": np.tile(np.arange(1, k + 1), len(queries)),
                "similarity": torch.cat([chunk.values for chunk in top_chunks]).ravel().numpy(),
            }
        )
        neighbors = corpus.iloc[torch.cat([chunk.indices for chunk in top_chunks]).ravel().numpy()]
        neighbors = neighbors.reset_index(drop=True).rename(columns={name: f"{name}_among" for name in results})
        return pd.concat([results, neighbors], axis=1)

    def infer(self, phrases: Rows, among: Rows, threshold: float | None = None) -> pd.DataFrame:
        """Predict the sense of each phrase as that of its nearest neighbour.

        Args:
            phrases: The queries.
            among: A senses table.
            threshold: Below this similarity the sense is "no match". The default is the attribute `threshold`.

        Returns:
            One row per query, with `text`, `sense`, `nearest` and `similarity`.

        Raises:
            ValueError: There is no threshold, or `among` has no `sense` column.
        """
        threshold = self.threshold if threshold is None else threshold
        if threshold is None:
            raise ValueError("There is no threshold for 'no match'. Call `fit` with `dev`, or pass `threshold`.")
        among = to_dataframe(among)
        if "sense" not in among:
            require_columns(among, "sense")
        neighbors = self.nearest(phrases, among, k=1)
        return pd.DataFrame(
            {
                "text": neighbors["query"],
                "sense": neighbors["sense"].astype(object).where(neighbors["similarity"] >= threshold, NO_MATCH),
                "nearest": neighbors["text"],
                "similarity": neighbors["similarity"],
            }
        )

    def _check_languages(self, table: pd.DataFrame, supported: frozenset[str]) -> None:
        keys = {name: _get_language_key(name) for name in table["language"].unique()}
        advice = "Use a multilingual encoder, or set `languages`."
        check_languages(table, [keys[name] for name in table["language"]], supported, advice)

    def validate_fit_inputs(self, train: Rows, dev: Rows | None = None, extra: Rows | None = None) -> FitInputs:
        train = _validate_training_senses(train)
        dev = None if dev is None else _validate_training_senses(dev)
        extra = None if extra is None else _validate_training_senses(extra)
        training_rows = pd.concat([train, extra])
        if dev is not None:
            check_dev_is_held_out(training_rows, _get_phrase_keys(training_rows), dev, _get_phrase_keys(dev))
        training_languages = frozenset(training_rows["language"])

        languages = frozenset(self.settings.languages or ())
        if not languages:
            languages = get_encoder_languages(ModelSource(self.encoder_name, self.settings.revision))
            if len(languages) >= MIN_MULTILINGUAL_COUNT:
                languages |= training_languages
        if languages:
            self._check_languages(pd.concat([training_rows, dev]), languages)
        return FitInputs(train, dev, extra, self.encoder_name, training_languages, languages or None)

    def _build_network(self, source: ModelSource, head_config: dict[str, Any] | None) -> SenseNetwork:
        return SenseNetwork(source, self.settings, head_config)

    def _build_module(self, network: SenseNetwork, inputs: FitInputs, rng: np.random.Generator) -> SenseModule:
        def build_dataset(table: pd.DataFrame) -> PhraseDataset:
            return PhraseDataset(table, network.cache_frozen_layers(network.tokenize(table["text"].tolist())))

        sense_count = inputs.train["sense"].nunique()
        settings = self.settings.resolve_defaults(sense_count, len(network.encoder.get_freezable_layers()))
        network.encoder.configure_training(settings.frozen_layers or 0, settings.train_embeddings, settings.dropout)
        training_tables = [  # The same sense name in both tables means two senses.
            table.assign(sense=[(table_index, sense) for sense in table["sense"]])
            for table_index, table in enumerate([inputs.train, inputs.extra])
            if table is not None
        ]
        train = build_dataset(pd.concat(training_tables, ignore_index=True))
        dev = None if inputs.dev is None else build_dataset(inputs.dev)
        return SenseModule(network, settings, train, sense_count, dev, rng)

    def _on_training_end(self, module: SenseModule) -> None:
        self._corpus_vectors = {}
        self.threshold = None
        if module.dev is not None:
            vectors = F.normalize(self.network.predict_head_outputs(module.dev.tokens)).cpu().numpy()
            self.threshold = choose_threshold(module.dev.table, vectors)

    def _get_inference_state(self) -> dict[str, Any]:
        return {"threshold": self.threshold}

    def _load_inference_state(self, description: dict[str, Any]) -> None:
        self._corpus_vectors = {}
        self.threshold = description["threshold"] if description["format"] > 1 else self.details.pop("threshold", None)
