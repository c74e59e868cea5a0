"""What a model gets right on labelled pictures."""
