"""Fine-tuning a model on labelled texts, as the paper does."""
