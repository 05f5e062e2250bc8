"""Getting each job to the back end exactly once."""
