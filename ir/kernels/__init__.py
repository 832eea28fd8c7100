"""Array algorithms that the dialects share. They use `math.xp`, never NumPy itself, on the arrays of a run."""
