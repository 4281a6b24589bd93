"""What an asset's data show: quality, statistics, correlations and the power curve."""
