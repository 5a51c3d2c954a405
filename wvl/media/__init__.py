"""Files to words, pixels and sound."""
