"""Collecting human rationales with a page that needs no server."""
