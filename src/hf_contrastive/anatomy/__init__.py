"""Heads, MLPs and neurons of a torch model: finding them in its graph, reading them, and changing them."""
