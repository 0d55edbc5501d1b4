"""The private service stack and the example that `tidings dev` runs."""
