"""The ways in for readings and weather: uploads and line protocol."""
