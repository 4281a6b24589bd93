"""What people lay over a model's forecast."""
