"""The labels and names that the joiner shares with the steps. Servers and Nodes keep them, so none can change."""

import hashlib

# On a server at Hetzner, where its node can't edit them.
GROUP = "hcloud/node-group"
SETTINGS = "keelyard/settings"  # a digest of those that it was first set up with
AUTHORITIES = "keelyard/authorities"  # a digest of the CAs that it joined under
REPLACES = "keelyard/replaces"  # the id of the server that it succeeds

# On a Node.
AUTOSCALED = "keelyard/autoscaled"
LASTING = "keelyard/lasting"  # on every other. Local volumes are made only there

NAME = "keelyard-joiner"  # of its unit, its user and its Lease
REPORT = "keelyard/report"  # the Lease's annotation


def of_authorities(certificates: str) -> str:
    return hashlib.sha256(certificates.strip().encode()).hexdigest()[:16]


def blank(group: str, word: str) -> str:
    """Returns what stands in a group's scripts for a value of one server. The shell's quoting encloses it."""
    return f"<{group}:{word}>"
