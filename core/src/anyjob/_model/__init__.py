"""Values with no behaviour that reaches outside the process."""
