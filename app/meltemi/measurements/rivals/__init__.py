"""Other forecasters' forecasts, kept to be scored beside ours."""
