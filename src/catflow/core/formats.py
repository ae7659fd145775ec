"""The number of the database's format. docs/architecture.md says when it changes."""

SCHEMA_VERSION = 1
