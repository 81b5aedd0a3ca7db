"""Drawing a Record. Views interpret nothing, and import no torch."""
