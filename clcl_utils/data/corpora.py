"""The registry of built-in corpora, with one `CorpusSpec` each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

import pandas as pd

from ..io.validation import check_choice
from . import corpus_readers, ding
from .corpus_readers import STARTER_DIRECTORY
from .splits import SCHEMES, split_corpus, split_senses


@dataclass(frozen=True)
class CorpusSpec:
    """Everything that the package knows about one built-in corpus.

    Attributes:
        name: The argument of `load_usages` or `load_senses`.
        display_name: The name in tables and figures.
        task: "idiom" or "metaphor" for a usages table, and "sense" for a senses table.
        licence: Terms of use and credit, as shown in model cards.
        read: Returns the table. It takes the scheme if the corpus has several official splits, and otherwise
            no argument. The table has a `split` column unless `fold_count` is set.
        schemes: The split schemes that the corpus supports.
        fold_count: Number of cross-validation folds, or None for a corpus with a fixed split.
        bundled: Whether the corpus is part of the package, and needs no download.
        find_unannotated_rows: Returns a mask of the rows whose label is a default and not an annotation.
    """

    name: str
    display_name: str
    task: Literal["idiom", "metaphor", "sense"]
    licence: str
    read: Callable[..., pd.DataFrame]
    schemes: tuple[str, ...] = SCHEMES
    fold_count: int | None = None
    bundled: bool = False
    find_unannotated_rows: Callable[[pd.DataFrame], pd.Series] | None = None


def _read_starter_senses() -> pd.DataFrame:
    from .senses import read_senses  # that module imports this registry

    return split_senses(read_senses(STARTER_DIRECTORY / "senses.tsv"))


def _read_lexicon() -> pd.DataFrame:
    """Read the lexicon. `read_senses` would refuse its senses that have a single idiom."""
    table = pd.read_csv(Path(__file__).with_name("lexicon.tsv"), sep="\t")
    phrases = table.melt("sense", var_name="language", value_name="text", ignore_index=False).dropna()
    phrases = phrases.assign(text=phrases["text"].str.split("; ")).explode("text").sort_index(kind="stable")
    return split_senses(phrases[["text", "language", "sense"]].reset_index(drop=True))


_STARTER_LICENCE = "MIT (model-written and model-labelled)"
_VUA_LICENCE = "non-commercial, under the BNC licence (Steen et al. 2010)"
_DING_LICENCE = "GPL-2+ (Frank Richter, TU Chemnitz)"
_SPECS = (
    CorpusSpec(
        name="starter_idioms",
        display_name="Starter idioms",
        task="idiom",
        licence=_STARTER_LICENCE,
        read=partial(corpus_readers.read_starter_usages, "idioms.tsv"),
        fold_count=6,
        bundled=True,
    ),
    CorpusSpec(
        name="starter_metaphors",
        display_name="Starter metaphors",
        task="metaphor",
        licence=_STARTER_LICENCE,
        read=partial(corpus_readers.read_starter_usages, "metaphors.tsv"),
        fold_count=6,
        bundled=True,
    ),
    CorpusSpec(
        name="vnc",
        display_name="VNC",
        task="idiom",
        licence="the BNC licence (Cook, Fazly and Stevenson 2008)",
        read=corpus_readers.read_vnc,
        fold_count=5,
    ),
    CorpusSpec(
        name="mohx",
        display_name="MOH-X",
        task="metaphor",
        licence="see the terms of Mohammad et al. 2016",
        read=corpus_readers.read_mohx,
        fold_count=10,
    ),
    CorpusSpec(
        name="magpie",
        display_name="MAGPIE",
        task="idiom",
        licence="CC BY 4.0 (Haagsma, Bos and Nissim 2020)",
        read=corpus_readers.read_magpie,
    ),
    CorpusSpec(
        name="semeval5b",
        display_name="SemEval5B",
        task="idiom",
        licence="see the terms of Korkontzelos et al. 2013",
        read=corpus_readers.read_semeval5b,
    ),
    CorpusSpec(
        name="vua18",
        display_name="VUA-18",
        task="metaphor",
        licence=_VUA_LICENCE,
        read=corpus_readers.read_vua18,
        schemes=("random",),
        find_unannotated_rows=corpus_readers.find_unannotated_vua_rows,
    ),
    CorpusSpec(
        name="vua_verb",
        display_name="VUA-verb",
        task="metaphor",
        licence=_VUA_LICENCE,
        read=corpus_readers.read_vua_verb,
        schemes=("random",),
        find_unannotated_rows=corpus_readers.find_unannotated_vua_rows,
    ),
    CorpusSpec(
        name="starter",
        display_name="Starter senses",
        task="sense",
        licence=_STARTER_LICENCE,
        read=_read_starter_senses,
        schemes=(),
        bundled=True,
    ),
    CorpusSpec(
        name="lexicon",
        display_name="Idiom lexicon",
        task="sense",
        licence=_STARTER_LICENCE,
        read=_read_lexicon,
        schemes=(),
        bundled=True,
    ),
    CorpusSpec(
        name="ding",
        display_name="Ding",
        task="sense",
        licence=_DING_LICENCE,
        read=ding.load_idioms,
        schemes=(),
    ),
    CorpusSpec(
        name="ding_plain",
        display_name="Ding plain phrases",
        task="sense",
        licence=_DING_LICENCE,
        read=ding.load_plain,
        schemes=(),
    ),
)

CORPUS_SPECS = {spec.name: spec for spec in _SPECS}
CORPORA = tuple(spec.name for spec in _SPECS if spec.task != "sense")
SENSE_CORPORA = tuple(spec.name for spec in _SPECS if spec.task == "sense")
METAPHOR_CORPORA = tuple(spec.name for spec in _SPECS if spec.task == "metaphor")
FOLDS = {spec.name: spec.fold_count for spec in _SPECS if spec.fold_count}


def get_corpus_spec(name: str) -> CorpusSpec:
    """Look up a built-in usage or sense corpus.

    Args:
        name: A key of `CORPUS_SPECS`.

    Returns:
        The corpus's specification.

    Raises:
        ValueError: If no corpus has this name.
    """
    check_choice("corpus", name, CORPUS_SPECS)
    return CORPUS_SPECS[name]


def attach_corpus_metadata(table: pd.DataFrame, corpus: str) -> pd.DataFrame:
    """Store the name and licence of `corpus` in `table.attrs`, where model cards read them, and return `table`."""
    table.attrs |= {"corpus": corpus, "licence": get_corpus_spec(corpus).licence}
    return table


def load_sense_corpus(corpus: str) -> pd.DataFrame:
    """Return one of `SENSE_CORPORA` as a senses table with splits, or raise ValueError for another name."""
    check_choice("corpus", corpus, SENSE_CORPORA)
    return attach_corpus_metadata(CORPUS_SPECS[corpus].read(), corpus)


def load_usages(
    corpus: str, scheme: str = "random", fold: int | None = None, *, keep_unannotated: bool = False
) -> pd.DataFrame:
    """Load a built-in corpus as a usages table. Missing files are downloaded into the data directory.

    Rows without a single label are left out: SemEval5B's `both`, VNC's undecided rows, and the MAGPIE rows on
    which annotators disagreed.

    Args:
        corpus: One of `CORPORA`.
        scheme: "random", or "typebased" for splits that share no expression.
        fold: Index of the test fold, for a corpus without an official split. The default is 0.
        keep_unannotated: For "vua18" and "vua_verb", keep the train and dev sentences that were never annotated
            and are shipped as literal. The test split is the same either way.

    Returns:
        A table with `text`, `expression`, `spans`, `label` and `split`, and with the corpus's name and licence
        in `attrs`. VUA rows also have the strings `text_id` and `sentence_id`.

    Raises:
        ValueError: If an argument is unknown or does not apply to `corpus`, or if a file is damaged.
        FileNotFoundError: If a file is missing and its download fails.
    """
    check_choice("corpus", corpus, CORPORA)
    check_choice("scheme", scheme, SCHEMES)
    spec = CORPUS_SPECS[corpus]
    if scheme not in spec.schemes:
        raise ValueError(f"{corpus} has no type-based split. Leave `scheme` at 'random' for its official one.")
    if fold is not None and not spec.fold_count:
        raise ValueError(f"{corpus} has an official split and no folds. `fold` is for {', '.join(FOLDS)}.")
    if keep_unannotated and not spec.find_unannotated_rows:
        raise ValueError(f"{corpus} has no unannotated rows, so `keep_unannotated` does not apply to it.")

    if spec.fold_count:
        check_choice("fold", fold or 0, range(spec.fold_count))
        usages = split_corpus(spec.read(), scheme, spec.fold_count, fold or 0)
    elif len(spec.schemes) > 1:
        usages = spec.read(scheme)
    else:
        usages = spec.read()
    if spec.find_unannotated_rows and not keep_unannotated:
        usages = usages[~spec.find_unannotated_rows(usages)].reset_index(drop=True)
    return attach_corpus_metadata(usages, corpus)


@cache
def load_corpus_expressions(corpus: str) -> tuple[str, ...]:
    """Return the distinct expressions of one of `CORPORA`, in order of first occurrence."""
    return tuple(load_usages(corpus)["expression"].unique())
