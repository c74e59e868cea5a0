"""What stands in for other packages. The folders here are imported under their own names."""
