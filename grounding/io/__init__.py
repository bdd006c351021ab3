"""Files, object storage, tables and YAML."""
