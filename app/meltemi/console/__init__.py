"""The pages that operators use. They read through the other subjects, and write through the API."""
