"""One file for each method. A method is a function of a probe."""
