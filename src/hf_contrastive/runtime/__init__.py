"""The private copy of a model, its inputs in batches, and the processes that share the work."""
