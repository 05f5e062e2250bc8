"""Following accepted jobs to their ends."""
