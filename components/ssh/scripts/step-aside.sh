# shellcheck shell=bash
step_aside
