"""Benchmarks as measuring instruments."""
