"""Explaining every row of a corpus, in a run that can be killed and resumed."""
