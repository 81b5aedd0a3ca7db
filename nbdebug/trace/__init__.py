"""Watching torch: the guard before each risky op, the tracer around every op."""
