"""The `irlens` command."""
