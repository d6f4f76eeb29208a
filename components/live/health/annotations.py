"""Annotations that guard an app under ingress-nginx, and that Traefik passes over."""

from collections.abc import Iterator, Mapping, Sequence

from ..access import Json
from ..membership.api import Api
from ..membership.observe import listed
from ..membership.picture import Unknown
from .finding import Finding

_PREFIX = "nginx.ingress.kubernetes.io/"
# From traefik/traefik v3.7: docs/content/reference/routing-configuration/kubernetes/ingress-nginx.md.
# Snippets are not among them, as Traefik does not serve an Ingress that has one.
_IGNORED = (
    "auth-proxy-set-headers",
    "auth-tls-match-cn",
    "auth-tls-verify-depth",
    "denylist-source-range",
    "enable-modsecurity",
    "enable-owasp-core-rules",
    "global-rate-limit",
    "modsecurity-snippet",
    "ssl-ciphers",
)


def _ignored_guards(ingress: Json) -> tuple[str, list[str]] | None:
    metadata = ingress["metadata"]
    notes = metadata.get("annotations", {})
    served_by = ingress["spec"].get("ingressClassName") or notes.get("kubernetes.io/ingress.class", "nginx")
    names = [name for name in _IGNORED if notes.get(_PREFIX + name, "").strip().lower() not in ("", "false")]
    return (f"{metadata['namespace']}/{metadata['name']}", names) if names and served_by == "nginx" else None


async def ignored_by_traefik(api: Api) -> dict[str, list[str]] | Unknown:
    """Returns the annotations by Ingress."""
    found = await listed(api, _ignored_guards, "ingresses", "--all-namespaces")
    return found if isinstance(found, Unknown) else dict(found)


def findings(ignored: Mapping[str, Sequence[str]] | Unknown) -> Iterator[Finding]:
    if isinstance(ignored, Unknown):
        return
    for ingress, names in ignored.items():
        found = f"Traefik ignores {', '.join(names)}, so that guards nothing."
        yield Finding(f"Ingress {ingress}", found, "Guard the app in another way, and remove the annotation.")
