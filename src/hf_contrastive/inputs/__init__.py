"""An input as it is prepared for any backend: its rows of tokens, its contrast and its views."""
