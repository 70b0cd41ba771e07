from .baseline import encode_character_ngrams as encode_character_ngrams
from .clustering import CLUSTERING_METHODS as CLUSTERING_METHODS
from .clustering import choose_clustering as choose_clustering
from .clustering import score_clusters as score_clusters
from .losses import compute_infonce_loss as compute_infonce_loss
from .losses import compute_triplet_loss as compute_triplet_loss
from .matching import score_matching as score_matching
