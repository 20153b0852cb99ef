"""What an explanation holds, and how it is stored."""
