"""A whole site, which test_sites.py copies into `components/`. Its machines are commands that do nothing."""
