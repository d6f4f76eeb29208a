"""Stands in for a machine that runs Talos, which itself can't run here."""
