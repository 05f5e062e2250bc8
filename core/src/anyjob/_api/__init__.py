"""The thin fronts that users hold."""
