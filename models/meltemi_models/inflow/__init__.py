"""Methods for the flow of a river."""
