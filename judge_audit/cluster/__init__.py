"""Judging and routing on Ray Data."""
