"""Types, attributes, immutable ops and regions, locations and diagnostics."""
