"""The pipeline on a virtual clock, deciding with the same rules as production."""
