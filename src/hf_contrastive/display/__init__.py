"""Heat maps of explanations. Nothing here needs torch or the model."""
