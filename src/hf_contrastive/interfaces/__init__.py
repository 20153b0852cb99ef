"""What a backend and its heads must offer. Methods and the explainer know these classes, and no model."""
