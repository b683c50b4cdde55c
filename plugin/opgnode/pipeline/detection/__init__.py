"""Check a radiograph, run the packs on it, and collect their evidence."""
