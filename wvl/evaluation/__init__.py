"""Scoring a table with a classifier, into a run."""
