"""Record the sense encoder's results on Ding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..data.senses import load_senses
from ..data.splits import parts
from ..senses.baseline import encode_character_ngrams
from ..senses.clustering import CLUSTERING_METHODS, choose_clustering, cluster_senses, score_clusters
from ..senses.encoder import SenseEncoder
from ..senses.matching import choose_threshold, score_matching
from ..senses.retrieval import compute_mean_reciprocal_rank, score_neighbours, score_retrieval
from .cache import fit_cached
from .hashing import hash_tables
from .results import record_rows
from .sweeps import FAST_SWEEPS, PAPER_SWEEPS, SHORT_PAPER_SETTINGS, run_sweeps


@dataclass(frozen=True)
class SenseSystem:
    """How one system computes its vectors.

    Attributes:
        settings: Arguments of the `SenseEncoder`, or None for the character n-gram baseline.
        is_trained: Whether the encoder is fitted on Ding's training split.
        extra_corpus: Name of a sense corpus with additional training rows.
    """

    settings: Mapping[str, Any] | None
    is_trained: bool = True
    extra_corpus: str | None = None


SENSE_SYSTEMS = {
    "character n-grams": SenseSystem(None, is_trained=False),
    "XLM-R untrained": SenseSystem({"recipe": "paper", "size": None}, is_trained=False),
    "paper": SenseSystem({"recipe": "paper"}),
    "LaBSE untrained": SenseSystem({}, is_trained=False),
    "fast": SenseSystem({}),
    "fast + plain pairs": SenseSystem({}, extra_corpus="ding_plain"),
}
# Maps a recipe to the `choices` and the base settings of `run_sweeps`.
RECIPE_SWEEPS = {"fast": (FAST_SWEEPS, {}), "paper": (PAPER_SWEEPS, SHORT_PAPER_SETTINGS)}


def _describe_data(senses: pd.DataFrame) -> str:
    return f"{senses.attrs['version']}, {hash_tables(senses)}"


def record_sense_system(system: str) -> None:
    """Record the retrieval, matching and clustering scores of one of `SENSE_SYSTEMS`, with options chosen on dev."""
    spec = SENSE_SYSTEMS[system]
    senses = load_senses("ding")
    train, dev, test = parts(senses)
    provenance = {"data": _describe_data(senses)}
    if spec.settings is None:
        dev_vectors = encode_character_ngrams(dev)
        test_vectors = encode_character_ngrams(test)
    else:
        encoder = SenseEncoder(**spec.settings)
        if spec.is_trained:
            extra = load_senses(spec.extra_corpus) if spec.extra_corpus else None
            encoder = fit_cached(encoder, train, dev, extra)
        dev_vectors = encoder.encode(dev)
        test_vectors = encoder.encode(test)
        provenance |= encoder.get_provenance()

    record_rows("retrieval", score_retrieval(test, test_vectors).assign(system=system))

    threshold = choose_threshold(dev, dev_vectors)
    row = {
        "system": system,
        "dev_mrr": compute_mean_reciprocal_rank(dev, dev_vectors),
        "threshold": threshold,
        **score_matching(test, test_vectors, threshold),
        **score_neighbours(test, test_vectors),
        **provenance,
    }
    record_rows("sense_systems", pd.DataFrame([row]))

    for method in CLUSTERING_METHODS:
        options = choose_clustering(dev, dev_vectors, method)
        scores = score_clusters(cluster_senses(test, test_vectors, method, **options))
        record_rows("clustering", pd.DataFrame([{"system": system, "method": method, **scores, **options}]))


def record_sense_choices(recipe: str) -> None:
    """Record the dev scores of the sweeps of one recipe in `RECIPE_SWEEPS`."""
    senses = load_senses("ding")
    train, dev, _ = parts(senses)
    choices, base_settings = RECIPE_SWEEPS[recipe]
    for row in run_sweeps(train, dev, choices, **base_settings):
        record_rows("sense_choices", pd.DataFrame([row]).assign(data=_describe_data(senses)))
