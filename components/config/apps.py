"""The `apps` block."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from .addresses import Name, Namespace, Url
from .block import Block
from .kubernetes import tree
from .values import Many, Map, Text, matching

_A_CHART = "a chart's name such as redis, or an address such as oci://ghcr.io/org/charts/redis"
_A_VERSION = "an exact version such as 1.2.3. With a range, the same file would give another app each day"


class Chart(Block):
    chart: Annotated[str, BeforeValidator(matching(r"\w[\w.-]*|oci://[\w.-]+(:\d+)?(/[\w.-]+)+", _A_CHART))]
    """Its name in `repository`, or its whole `oci://` address."""
    repository: Url | None = None
    """The Helm repository's address."""
    version: Annotated[str, BeforeValidator(matching(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", _A_VERSION))]
    """The chart's exact version."""
    namespace: Namespace = "default"
    """It is made if it is missing."""
    values_files: Many[Text] = ()
    """Files of values, beside the stack file. A later one wins."""
    values: Annotated[dict[str, Any], BeforeValidator(tree)] = {}
    """Values, which win over the files. Any may be a secret."""
    after: Many[Name] = ()
    """Charts that must be installed first, as for their CRDs."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.chart.startswith("oci://") and self.repository:
            raise ValueError("has both an oci:// chart and a repository. Remove the repository")
        if not self.chart.startswith("oci://") and not self.repository:
            raise ValueError("has no repository. Add its address, or give the chart as oci://...")
        return self


class Apps(Block):
    manifests: Many[Text] = ()
    """YAML files, or folders of them, beside the stack file."""
    charts: Map[Name, Chart] = {}
    """Helm charts, by the name of their release."""
