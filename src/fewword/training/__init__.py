"""What the models share in training: the loop, checkpoints, optimisers, data parallelism, MAML and linear models."""
