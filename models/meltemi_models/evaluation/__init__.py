"""Judging models and data: validation, the choice of champion, rivals, breakdowns and data quality."""
