"""Which keys a recorded machine admits, and which host key it shows.

A machine's record has them under `sshd`, with its address. Until a test or a rotation notes any, every login works.
"""

from collections.abc import Iterable

from ..home import Home, Record


def refusal(home: Home, address: str, keys: Iterable[str], known_hosts: str) -> str:
    """Returns what ssh would say against a login with these public keys, or nothing if it works."""
    machines = home.read("recorded").get("machines", {}).values()
    sshd: Record = next((one["sshd"] for one in machines if one.get("sshd", {}).get("address") == address), {})
    if sshd.get("hostKey", "") not in known_hosts:
        return "Host key verification failed."
    if sshd and not any(key in sshd.get("admits", [key]) and key not in sshd.get("dropped", ()) for key in keys):
        return f"{address}: Permission denied (publickey)."
    return ""


def follow(home: Home, address: str, data: Record) -> None:
    """Does what a step of a rotation would. With `isReadOnly`, no key can be added or removed."""
    if data.get("STEP") not in ("ssh-trust", "ssh-switch", "ssh-drop"):
        return
    with home.edit("recorded") as world:
        sshd = world["machines"].setdefault(data["NODE"], {}).setdefault("sshd", {"address": address})
        if data["STEP"] == "ssh-switch":
            sshd["hostKey"] = data["PUBLIC_KEY"]
        elif sshd.get("isReadOnly"):
            return
        elif data["STEP"] == "ssh-drop":
            sshd["dropped"] = sorted({*sshd.get("dropped", ()), *data["OLD_KEYS"]} - {*data["ADMIN_KEYS"]})
        else:
            sshd["dropped"] = [key for key in sshd.get("dropped", ()) if key not in data["NEW_KEYS"]]
            if "admits" in sshd:
                sshd["admits"] += data["NEW_KEYS"]
