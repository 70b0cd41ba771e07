"""The systems of the transfer experiment (Table 5)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .arms import ARMS

FEW_SHOT_TEXT_COUNT = 100


@dataclass(frozen=True)
class TransferSystem:
    """How one system is trained.

    Attributes:
        training_data: "target_sample" is `FEW_SHOT_TEXT_COUNT` training texts of the target corpus, without a dev
            set. None trains no model, and predicts "figurative" for every row.
        settings: Arguments of the `UsageClassifier`.
        pretrain_on_source: Whether training starts from a model that was trained on the source corpus.
        tune_threshold: Whether the decision threshold maximises macro F1 on the target's dev rows, or is 0.5.
    """

    training_data: Literal["source", "target", "target_sample", "both"] | None
    settings: Mapping[str, Any] = field(default_factory=dict)
    pretrain_on_source: bool = False
    tune_threshold: bool = False


TRANSFER_SPECS = {
    "always figurative": TransferSystem(None),
    "vanilla": TransferSystem("source", ARMS["vanilla, span"]),
    "MelBERT-style head": TransferSystem("source", {**ARMS["vanilla, span"], "head": "melbert"}),
    "CLCL": TransferSystem("source"),
    "CLCL, new threshold": TransferSystem("source", tune_threshold=True),
    "CLCL, then a few": TransferSystem("target_sample", pretrain_on_source=True),
    "a few alone": TransferSystem("target_sample"),
    "CLCL, then all": TransferSystem("target", pretrain_on_source=True),
    "joint": TransferSystem("both"),
    "specialist": TransferSystem("target"),
}
TRANSFER_SYSTEMS = list(TRANSFER_SPECS)
# The systems that use no row of the target corpus.
DIRECT_SYSTEMS = [
    name for name, spec in TRANSFER_SPECS.items() if spec.training_data == "source" and not spec.tune_threshold
]
