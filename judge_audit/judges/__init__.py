"""Protocols, reply parsing, engines and the runner."""
