"""The ways in: each speaks one protocol or watches one kind of mailbox, and asks the engine for all else."""
