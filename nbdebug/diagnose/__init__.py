"""From Evidence to a Finding: counts, scene, origin and cause. Nothing here imports torch."""
