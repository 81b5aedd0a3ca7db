"""Checked runs, and the three ways to start one: check(), the magic and `nbdebug run`."""
