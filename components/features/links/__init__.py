"""WireGuard between sites. Each node outside the cloud has a tunnel of its own to the hub."""
