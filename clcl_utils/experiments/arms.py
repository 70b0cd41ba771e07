"""The arms of the CLCL ablations. An arm is a name with `UsageClassifier` settings."""

from typing import Any

_VANILLA = {"contrastive": False, "curriculum": "none", "head": "linear"}

# Tables 3 and 4.
ARMS: dict[str, dict[str, Any]] = {
    "vanilla, CLS": {**_VANILLA, "pooling": "cls"},
    "vanilla, span": _VANILLA,
    "no curriculum": {"curriculum": "none"},
    "no contrastive": {"contrastive": False},
    "CLCL": {},
}

# For the fast recipe, whose "CLCL" arm updates the order at each step.
CURRICULA: dict[str, dict[str, Any]] = {
    "no curriculum": {"curriculum": "none"},
    "static": {"curriculum": "static"},
    "per epoch": {"curriculum": "epoch"},
    "reversed": {"curriculum": "reversed"},
    "CLCL": {},
}
