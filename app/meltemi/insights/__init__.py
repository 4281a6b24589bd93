"""Why a forecast is what it is, and what a well may pump."""
