"""What users' calls do with an engine."""
