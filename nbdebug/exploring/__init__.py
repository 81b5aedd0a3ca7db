"""`nbdebug.explore`: the same pictures, with no failure and no torch op."""
