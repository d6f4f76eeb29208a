"""What develops and measures Keelyard. A stack needs none of it."""
