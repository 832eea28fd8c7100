"""The compiler: reading, checking, running and rewriting IR. Nothing here draws or knows about notebooks."""
