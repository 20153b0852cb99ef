"""What runs a model. Each module or folder here is one backend, or a base for some."""
