"""Plain data that the other packages exchange. Nothing here imports torch."""
