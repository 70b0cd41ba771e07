from .losses import compute_contrastive_loss as compute_contrastive_loss
from .losses import compute_difficulty as compute_difficulty
from .metrics import add_predictions as add_predictions
from .metrics import compute_all_metrics as compute_all_metrics
from .metrics import find_best_threshold as find_best_threshold
from .samplers import add_triplets as add_triplets
