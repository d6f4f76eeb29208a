"""Each feature is a folder here, its lines in order.py, and its refusals and sentences in plan.py."""
