"""The backend for a transformers model in this process."""
