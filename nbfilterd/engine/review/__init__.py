"""What the review page shows and does: lists of mail and lessons, answers to them, and why. Calls block."""
