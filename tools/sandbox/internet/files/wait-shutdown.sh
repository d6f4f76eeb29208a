#!/bin/sh
# The real hook signals the controller and waits for it to end.
kill -TERM 1
while kill -0 1; do sleep 1; done
