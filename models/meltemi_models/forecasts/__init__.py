"""What a forecast is, and what can be made of one without knowing its method."""
