"""Data disks, which outlive an edit of their node."""
