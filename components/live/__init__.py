"""Looks at the live cluster, plans, and changes it. It uses no Pulumi."""
