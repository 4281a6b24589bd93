"""The forecasting library: what was known goes in, a forecast comes out. No database, HTTP or clock."""
