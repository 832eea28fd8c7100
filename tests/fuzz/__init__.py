"""Coverage-guided fuzzing of what reads text. docs/limits.md says how to run it."""
