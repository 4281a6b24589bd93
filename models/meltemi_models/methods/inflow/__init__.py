"""Published methods for the flow of a river."""
