"""The simulators, servers and trials that tests and experiments share. It imports neither."""
