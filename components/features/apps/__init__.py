"""The user's own manifests and charts."""
