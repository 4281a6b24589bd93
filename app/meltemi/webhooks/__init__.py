"""Events, delivered to other programs."""
