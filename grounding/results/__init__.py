"""A job's output folder: its schema, writer, lease and reader."""
