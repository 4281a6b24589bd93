"""Keys, their roles and their asset limits."""
