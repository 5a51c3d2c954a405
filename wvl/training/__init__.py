"""The two training stages, ablation and cross-validation."""
