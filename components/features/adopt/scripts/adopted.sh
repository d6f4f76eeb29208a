rm -f "$STATE/adopting"
