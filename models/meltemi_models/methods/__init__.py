"""Every method that can be chosen in place of the defaults."""
