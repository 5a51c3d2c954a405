"""Result folders, metrics and comparisons, without torch."""
