"""Scores of heads, MLPs and neurons over many prompts, and putting the top ones to the model."""
