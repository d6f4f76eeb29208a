"""What runs on the stand-in, under Debian's Python. It follows the source of Talos 1.12.6, and imports nothing of ours.

Paths in comments are in siderolabs/talos. `C/` stands for internal/app/machined/pkg/controllers/.
"""
