"""The experiments that write the shipped study in `analysis/`."""
