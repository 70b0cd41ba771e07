"""The estimator base class, the trainer, the curriculum, checkpoints, distributed training and CUDA graphs."""
