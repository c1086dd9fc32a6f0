"""Symmetric heads, the cascade and its error certificate."""
