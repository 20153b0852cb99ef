"""From the user's text and labels to token ids, and from token scores back to words."""
