"""`bin/test --changed`: which long test files have yet to pass on the code as it is."""
