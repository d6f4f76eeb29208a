"""A whole site, which test_new_site.py copies into `components/`. Its machines are commands that do nothing."""
