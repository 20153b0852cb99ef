"""Finding the sources of an answer's claims, whatever runs the model."""
