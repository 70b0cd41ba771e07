"""The model card of a saved model."""

import re
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.corpora import CORPUS_SPECS

if TYPE_CHECKING:
    from .estimator import BaseEstimator

_HUB_LICENSE_IDS = {"MIT": "mit", "CC BY 4.0": "cc-by-4.0", "GPL-2": "gpl-2.0"}  # by the start of a corpus's licence
_TEMPLATE = """---
{metadata}
---

# {class_name}

{summary}

```python
import clcl_utils as cu

model = cu.{class_name}.from_pretrained({arguments})
{usage_example}
```

{compatibility_note}

{facts}

The weights are subject to the licence of the data and to that of the encoder.

## Scores

`dev_score`, if there was a dev set, is {dev_score_description}. It selected the kept epoch, so it is optimistic.

{history}

## Settings

{settings}
"""


def _escape_cell(value: Any) -> str:
    """Return `value` as text that neither Markdown nor HTML interprets."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return re.sub(r"[&<>\[\]`*|\\$]", lambda match: f"&#{ord(match[0])};", text).replace("_", r"\_")


def _format_table(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy(object)]
    return "\n".join(f"| {' | '.join(map(_escape_cell, row))} |" for row in rows)


def build_model_card(model: "BaseEstimator") -> str:
    """Return the Markdown of a trained model's card, with the Hub's metadata."""
    from huggingface_hub import ModelCardData

    details = model.details
    encoder_name = model.get_provenance()["encoder"]
    licence = details.get("licence") or "not stated"
    license_ids = [license_id for prefix, license_id in _HUB_LICENSE_IDS.items() if licence.startswith(prefix)]
    is_builtin_corpus = details.get("corpus") in CORPUS_SPECS
    metadata = ModelCardData(
        library_name="clcl_utils",
        tags=["figurative-language", "idioms"],
        license=next(iter(license_ids), "other" if is_builtin_corpus else "unknown"),
        base_model=None if model.has_local_encoder else encoder_name,
        language=details.get("training_languages"),
    )
    facts = {
        "encoder": encoder_name,
        "recipe and seed": f"{model.recipe}, {model.seed}",
        "data": details.get("corpus") or "the user's table",
        "training rows": details.get("rows", "not recorded"),
        "licence of the data": licence,
        "training": f"{details['seconds']:.0f} s on {details['hardware']}",
    }
    if model.is_interrupted:
        facts["training"] += ", interrupted"
    settings = {name: "automatic" if value is None else value for name, value in model.settings.to_json_dict().items()}
    arguments = '"this directory or its Hub id"'
    if "head" in model.settings.get_callables():
        arguments += ", head=the_function_that_built_the_head"
    return _TEMPLATE.format(
        metadata=metadata.to_yaml(),
        class_name=model.saved_class_name,
        summary=model.card_summary,
        arguments=arguments,
        usage_example=model.card_example,
        compatibility_note=model.card_compatibility_note,
        facts=_format_table(pd.DataFrame(facts.items(), columns=["property", "value"])),
        dev_score_description=model.dev_score_description,
        history=_format_table(model.history),
        settings=_format_table(pd.DataFrame(settings.items(), columns=["setting", "value"])),
    )
