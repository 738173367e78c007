"""JSON Schema: validating a value, merging two schemas, and describing one in words."""
