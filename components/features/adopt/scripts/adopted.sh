# shellcheck shell=bash
rm -f "$STATE/adopting"
