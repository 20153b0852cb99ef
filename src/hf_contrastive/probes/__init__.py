"""Running questions through a head in batches, and the view of that which a method gets."""
