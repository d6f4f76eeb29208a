"""Reads and changes the model of a cluster in a sandbox without nodes, and reads the journal of its last run."""


def tell(stack, machine, **facts):
    with stack.home.edit("recorded") as world:
        world["machines"][machine].update(facts)


def plant(stack, **listed):
    with stack.home.edit("recorded") as world:
        (cluster,) = world["clusters"].values()
        cluster.update(listed)


def done(stack, ending):
    """Returns the machines on which the last run finished a step."""
    return {s["name"].removesuffix(ending) for s in stack.steps if s["event"] == "done" and s["name"].endswith(ending)}


def events(stack):
    return [f"{step['operation']} {step['name']}" for step in stack.steps if step["event"] == "done"]
