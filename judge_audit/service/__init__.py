"""A frozen router behind HTTP."""
