"""PyTorch as a peer. Only a worker process imports these modules."""
