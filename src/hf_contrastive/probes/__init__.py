"""What a method may ask of a backend about one input."""
