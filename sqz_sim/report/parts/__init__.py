"""The parts that the reports share."""
