"""Finding what a model leans on, from its errors on labelled texts."""
