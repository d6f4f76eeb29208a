"""WireGuard between sites. Each node of another site has a tunnel of its own to the founding site's hub."""
