"""One head for each kind of model. Nothing outside this package asks what kind a model is."""
