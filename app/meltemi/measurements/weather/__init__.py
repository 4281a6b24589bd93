"""Weather runs, and the providers that they are fetched from."""
