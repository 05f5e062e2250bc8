"""The parts behind `Service` and `Job`."""
