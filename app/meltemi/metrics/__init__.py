"""How good the stored forecasts were."""
