"""Whole corpora: reading users' files and datasets, explaining every row, and storing the results."""
