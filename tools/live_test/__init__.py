"""`bin/test --live`: builds, checks, edits and destroys the smallest cluster on a real account."""
