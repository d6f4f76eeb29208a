"""Workers that run Talos. `talosctl` reaches them in place of SSH, and a signer on the control planes lets them in."""
