"""etcd's membership, as the steps in a journal would leave it. It raises where a real cluster would be hurt."""

import re


class EtcdModel:
    def __init__(self):
        self.machines, self.members, self.foundings = set(), set(), 0

    @classmethod
    def replay(cls, journal):
        model = cls()
        for step in journal:
            if step["event"] == "done":
                model.take(step)
                assert not model.members or len(model.members & model.machines) > len(model.members) / 2, (
                    f"no quorum: {step['name']}"
                )
        return model

    def take(self, step):
        name, deleting, script = step["name"], step["operation"] == "delete", step["inputs"].get("stdin", "")
        if step["type"].endswith(":Server"):
            assert not (deleting and name in self.members), f"{name} was deleted while it was a member"
            (self.machines.discard if deleting else self.machines.add)(name)
        elif deleting:
            return
        elif name.endswith("-init") and not self.members:
            self.foundings += 1
            self.members = {re.search(r"^NODE=(\S+)", script, re.MULTILINE)[1]}
        elif name.endswith("-init"):
            self.foundings += step["operation"] == "update"
        elif name.endswith("-join") and "CONTROL_PLANE=true" in script:
            assert self.members, f"{name} ran before there was a cluster"
            self.members.add(name.removesuffix("-join"))
        elif name.endswith("-settle"):
            roster = re.search(r"^ROSTER=.*", script, re.MULTILINE)[0]
            self.members = {member for member in self.members if f"{member} " in roster}
            assert self.members, "settle removed the last member"
