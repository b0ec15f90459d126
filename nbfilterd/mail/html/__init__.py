"""What a reader sees of an HTML part. Text is plain only where all its styles are understood and leave it legible."""
