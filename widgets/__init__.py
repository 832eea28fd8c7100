"""The views, for notebooks and for HTML files."""
