"""The questions: what a pass did, whether it changed the numbers, and which op lost the precision."""
