"""Pure functions from a picture and the stack file to what to do next.

Each returns only the actions that are safe on this one picture. It is then asked again, on a new picture and with what
is `done`, until it returns none. It raises `Wait` to be asked later, and `Failure` to stop the run.
"""
