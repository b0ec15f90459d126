"""What people ask of the filter: why, how well, and what lately."""
