"""A program with no cluster, which points shop.example.com and its wildcard at an address. Use it as `__main__.py`."""

from keelyard.components.hetzner import DnsRecords

DnsRecords("shop", zone="example.com", domain="shop.example.com", address="203.0.113.7")
