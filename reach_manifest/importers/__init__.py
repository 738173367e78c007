"""Other descriptions of an API, converted to manifest data."""
