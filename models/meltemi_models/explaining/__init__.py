"""Why a forecast differs from another, found by running its method with one cause changed at a time."""
