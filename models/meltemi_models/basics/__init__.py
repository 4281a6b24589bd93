"""What everything else is made of: time, quantities, arrays, errors and the table of kinds."""
