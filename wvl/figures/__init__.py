"""Figures to show and to download."""
