"""`maintenance.rebuild`: a new value for a machine has it recreated, under its name."""
