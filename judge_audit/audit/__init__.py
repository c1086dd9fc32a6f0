"""Audits of rating panels and of pairwise judges."""
