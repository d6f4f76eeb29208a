"""Runs scripts on machines, with OpenSSH's client. It uses no Pulumi."""
