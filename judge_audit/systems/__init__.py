"""How good systems are: estimates, comparisons and leaderboards."""
