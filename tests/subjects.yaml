# What `bin/test --changed` runs again after a change. A change to a subject's paths runs only the files that name that
# subject. A path that no file claims runs them all, and a file that is not listed runs after a change to any subject.
# A file also depends on the modules of tests/ that it imports, and on the pages of the manual that those name.
subjects:
  hetzner:
    - components/hetzner/*
    - manifests/hetzner-*
    - tools/sandbox/hetzner/*
    - tools/sandbox/api/hetzner.py
    - "*/golden/hetzner.txt"
  proxmox: [components/proxmox/*, tools/sandbox/proxmox/*, tools/sandbox/api/proxmox.py, "*/golden/proxmox.txt"]
  hosts: [components/hosts/*, "*/golden/existing_hosts.txt"]
  adoption: [components/features/adopt/*, tools/bench/scripts/*, "*/golden/adoption.txt"]
  apps: [components/features/apps/*, "*/golden/people_and_apps.txt", "*/golden/own_network.txt"]
  autoscaling:
    - components/features/autoscaling/*
    - manifests/autoscaler.yaml
    - tools/sandbox/autoscaler/*
    - "*/golden/autoscaling.txt"
  disks: [components/features/disks/*]
  joining: [components/features/joining/*, "*/golden/public_hosts.txt", "*/golden/sites.txt"]
  links: [components/features/links/*, "*/golden/public_hosts.txt", "*/golden/sites*.txt"]
  power: [components/features/power/*]
  reboots: [components/features/reboots/*, "*/golden/bucket_and_reboot_window.txt"]
  rebuild: [components/features/rebuild/*, "*/golden/rebuild_and_resize.txt"]
  resize: [components/features/resize/*, "*/golden/rebuild_and_resize.txt"]
  restore: [components/features/restore/*, "*/golden/replace_and_restore.txt"]
  rotation: [components/features/rotation/*]
  state copy: [components/features/state_copy/*, "*/golden/bucket_and_reboot_window.txt"]
  talos: [components/features/talos/*, components/config/talos.py, components/cli/talos.py, tools/sandbox/talos/*]
  volumes: [components/features/volumes/*, "*/golden/volumes.txt"]
  watcher: [components/features/watcher/*]
  qemu: [tools/sandbox/nodes/vm_image.py, tools/sandbox/tools/qemu.py]
  recorder: [tools/sandbox/recorder/*, tests/support/warm/*, tests/recorded/conftest.py, tests/recorded/release/saved/*]

# No long test runs these, unless it imports them.
unused:
  - .*
  - LICENSE
  - bin/bench
  - bin/docs
  - bin/pins
  - docs/*
  - tests/*/test_*.py
  - tests/durations.json
  - tests/subjects.yaml
  - tests/recorded/transcripts/*.py
  - tests/unit/*
  - tools/bench/*
  - tools/changed/*
  - tools/pins/*
  - tools/reference.py

# Most files without nodes are not listed, as they take minutes in all. Every existing host runs steps of `links`.
files:
  tests/clusters/test_addons.py: [hetzner, hosts, links]
  tests/clusters/test_adopting.py: [hosts, links, adoption]
  tests/clusters/test_alerts.py: [hetzner, apps, watcher]
  tests/clusters/test_autoscaled_day_two.py: [hetzner, restore, rotation, autoscaling]
  tests/clusters/test_autoscaling.py: [hetzner, autoscaling]
  tests/clusters/test_backup_rotation.py: [hetzner, restore, state copy, volumes, rotation]
  tests/clusters/test_backups.py: [hetzner, rebuild, restore, state copy]
  tests/clusters/test_hosts.py: [hosts, links]
  tests/clusters/test_joined_stacks.py: [proxmox, hosts, links, apps, joining]
  tests/clusters/test_keeping_data.py: [proxmox, apps]
  tests/clusters/test_lone_control_plane.py: [proxmox, restore]
  tests/clusters/test_powering_off.py: [hetzner, reboots, power]
  tests/clusters/test_public_hosts.py: [hosts, links, joining]
  tests/clusters/test_recipes.py: [hetzner, apps]
  tests/clusters/test_recipes_for_storage.py: [proxmox, hosts, links, apps, disks, qemu]
  tests/clusters/test_rolling.py: [hetzner, reboots]
  tests/clusters/test_rotation.py: [hetzner, joining, restore, state copy, rotation]
  tests/clusters/test_rotation_in_stages.py: [proxmox, hosts, links, joining, rotation]
  tests/clusters/test_sites.py: [hetzner, proxmox, hosts, links, joining]
  tests/clusters/test_sites_from_home.py: [hetzner, proxmox, links]
  tests/clusters/test_ssh_rotation.py: [proxmox, hosts, links, rotation]
  tests/clusters/test_status_and_secrets.py: [hetzner, hosts, links]
  tests/clusters/test_staying_up.py: [hetzner, rebuild, resize, restore]
  tests/clusters/test_talos.py: [proxmox, links, joining, talos]
  tests/clusters/test_virtual_machine.py: [proxmox, hosts, links, apps, disks, resize, qemu]
  tests/clusters/test_volumes.py: [hetzner, apps, restore, state copy, volumes]
  tests/clusters/test_workers.py: [hetzner, hosts, links, apps, reboots]
  tests/clusters/test_workloads.py: [proxmox, hosts, links, apps, rebuild]
  tests/recorded/apps/test_drains.py: [proxmox, apps, recorder]
  tests/recorded/apps/test_edits.py: [proxmox, apps, recorder]
  tests/recorded/apps/test_killed_runs.py: [proxmox, apps, recorder]
  tests/recorded/apps/test_many_objects.py: [proxmox, apps, recorder]
  tests/recorded/apps/test_upgrades.py: [proxmox, apps, recorder]
  tests/recorded/test_dead_workers.py: [hetzner, recorder]
