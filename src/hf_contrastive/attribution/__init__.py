"""Token ids in, token scores out. Nothing here knows of words, files or datasets."""
