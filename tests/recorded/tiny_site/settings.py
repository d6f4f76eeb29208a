from ..config.addresses import Network
from ..config.block import Block
from ..config.values import Text


class Tiny(Block):
    network: Network
    """Its machines take their addresses from this."""


class StackFields(Block):
    tiny: Tiny | None = None
    """Builds the cluster on the tiny site."""


class PoolFields(Block):
    rack: Text = "a"
    """Where the machines stand."""
