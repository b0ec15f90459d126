"""The processes that score mail and run long jobs on the store."""
