"""Plain data, and the small rules that every other package shares."""
