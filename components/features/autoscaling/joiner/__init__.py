"""Runs on the control planes. It joins the autoscaler's new servers, and deletes the Nodes of those that are gone.

A server asks for nothing, so its user data needs no secret: the joiner learns of it from Hetzner, and logs in to it.
It needs the standard library from Python 3.10, and `cryptography`.
"""
