"""The profiles: named defaults for the notebooks' corpora and encoders."""

from dataclasses import dataclass, replace

TINY_ENCODER = "tiny"  # `setup` replaces this name with the directory of a small random encoder


@dataclass(frozen=True)
class Profile:
    """Default values of the notebook parameters with these names. An empty encoder is the recipe's default."""

    corpus: str
    metaphor_corpus: str
    encoder: str
    sense_corpus: str
    sense_encoder: str


PROFILES = {
    "quick": Profile(
        corpus="starter_idioms",
        metaphor_corpus="starter_metaphors",
        encoder="distilbert/distilroberta-base",
        sense_corpus="starter",
        sense_encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ),
    "benchmark": Profile(
        corpus="semeval5b", metaphor_corpus="vua18", encoder="", sense_corpus="ding", sense_encoder=""
    ),
}
PROFILES["tiny"] = replace(PROFILES["quick"], encoder=TINY_ENCODER, sense_encoder=TINY_ENCODER)
