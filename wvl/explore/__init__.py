"""A run's failures, slices and notes, without a model."""
