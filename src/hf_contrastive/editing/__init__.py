"""Changing the words of an input, and the masked language model that proposes new ones."""
