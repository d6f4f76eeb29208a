# Each case types one setting in several ways. All must give what the first does.
- {path: kubernetes.version, as: [1.37.3, v1.37.3, " V1.37.3 ", "1.37.3\r"]}
- {path: kubernetes.runtime, as: [cri-o, CRI-O, crio]}
- {path: kubernetes.apiServer, as: [{}, null, ""]}
- {path: kubernetes.apiServer, as: [{extraArgs: {v: "2"}}, {extra_args: {--v: 2}}, {Extra-Args: {V: " 2"}}]}
- {path: kubernetes.apiServer.extraSans, as: [[k8s.example.com], K8S.example.com., [k8s.example.com, k8s.example.com]]}
- {path: kubernetes.apiServer.auditPolicy, as: [{rules: [{level: Metadata}]}, "rules:\r\n- level: Metadata\r\n"]}
- {path: kubernetes.registryMirrors, as: [{docker.io: "https://m.example.com"}, {Docker.io: M.example.com/}]}
- {path: name, as: [dev-1, Dev_1, " DEV.1 "]}
- {path: hetzner.location, as: [fsn1, FSN1, " fsn1 "]}
- {path: hetzner.domain, as: [example.com, Example.COM.]}
- {path: hetzner.domain, as: [xn--mnchen-3ya.example, München.example]}
- {path: hetzner.domain, as: [xn--strae-oqa.example, straße.example]}
- {path: hetzner.domain, as: [example.com, [example.com], [Example.com., " example.com", ""]]}
- {path: hetzner.domain, as: [[example.com, example.org], [" Example.ORG. ", example.com, example.org, null]]}
- {path: hetzner.certificate, as: [["7", mine], [" mine", 7, mine]]}
- {path: hetzner.ports, as: [{25: 30025, 5432: 30432}, {"5432": "30432", " 25 ": 30025.0, 5432: " 30432"}]}
- {path: hetzner.ports, as: [{}, null, ""]}
- {path: hetzner.adminCidrs, as: [[203.0.113.7/32], [203.0.113.7], " 203.0.113.7"]}
- {path: hetzner.adminCidrs, as: [[192.0.2.0/24, 203.0.113.7/32], [203.0.113.7, 192.0.2.0/24]]}
- {path: hetzner.dnsRecords, as: [false, "false", "No", "off"]}
- {path: ingress.controller, as: [traefik, " Traefik", null]}
- {path: ingress.controller, as: [nginx, NGINX, ingress-nginx]}
- {path: pools.control.role, as: [control-plane, control_plane, controlPlane, Control Plane, master]}
- {path: pools.control.count, as: [3, "3", " 3 ", 3.0]}
- {path: pools.general.serverType, as: [cpx32, CPX32]}
- {path: pools.general.labels, as: [{a: "true", b: "1", c: ""}, {c: null, b: 1, " a": true}]}
- {path: pools.general.taints, as: [["a=b:NoSchedule"], "a = b : noschedule", [{key: a, value: b, effect: NoSchedule}]]}
- {path: pools.general.kernelModules, as: [[iscsi_tcp], iscsi_tcp]}
- {path: pools.general.sysctls, as: [{vm.max_map_count: "262144"}, {vm.max_map_count: 262144}]}
- {path: maintenance.drainTimeout, as: [300, 5m, "300s", "5 min"]}
- {path: maintenance.forceDrain, as: [true, "True", " yes"]}
- {path: maintenance.forceDrain, as: [[dev-general-1], " Dev-General-1", [dev-general-1, dev-general-1]]}
- {path: maintenance.rebuild, as: [{dev-general-1: "1"}, {"DEV-general-1 ": 1}]}
- {path: restore.snapshot, as: [latest, " Latest"]}
- {base: proxmox, path: pools.general.memory, as: [8GiB, 8G, 8 gb, 8Gi, 8192, "8192", 8192MiB]}
- {base: proxmox, path: pools.general.disk, as: [40GiB, 40G, 40]}
- base: proxmox
  path: proxmox.endpoint
  as: ["https://pve.lan:8006", "https://pve.lan:8006/", "https://PVE.lan:8006/api2/json/", pve.lan, "https://pve.lan:8006/#v1:0"]
- path: kubernetes.kubelet
  as:
    - {maxPods: 200, failSwapOn: false, kubeReserved: {cpu: "1"}, featureGates: {A: true}}
    - {maxPods: " 200", failSwapOn: "No", kubeReserved: {cpu: 1}, featureGates: {A: "true"}}
- {path: loadBalancer.addresses, base: proxmox, as: [[192.168.1.200-192.168.1.207], "192.168.1.200 - 192.168.1.207", 192.168.1.200/29]}
- {path: users, as: [{oncall: {role: view, namespaces: [shop]}}, {OnCall: {Role: " Viewer", namespaces: Shop}}]}
- {path: users, as: [{ann.lee@example.com: {role: view}}, {" Ann.Lee@Example.COM": {role: view}}]}
- path: users
  as:
    - {ann: {role: view, expires: 2027-06-03}}
    - {ann: {role: view, expires: " 2027-6-3"}}
    - {ann: {role: view, expires: 2027/06/03}}
    - {ann: {role: view, expires: 2027-06-03T00:00:00Z}}
    - {ann: {role: view, expires: "2027-06-03 00:00:00 +0000 UTC"}}
- {path: kubernetes.kubeProxy, as: [{mode: nftables, conntrack: {min: 0}}, {Mode: NFTables, conntrack: {min: "0"}}]}
- {path: kubernetes.networkPolicy, as: [true, "yes", " True", null]}
- {path: kubernetes.networkPolicy, as: [false, "no", " Off"]}
- {path: kubernetes.podSecurity, as: [{shop: restricted}, {Shop: " Restricted"}]}
- {path: backup.every, as: [24h, 1d, "1440 min", " 86400S"]}
- {path: maintenance.allowDataLoss, as: [[shop/data], " Shop/Data", [shop/data, shop/data]]}
- {path: pools.general.locations, as: [[nbg1], NBG1, [" nbg1", nbg1]]}
- {path: pools.general.packages, as: [[open-iscsi], " Open-iSCSI"]}
- path: pools.general.dataDisks
  as: [[{size: 100GiB, mount: /mnt/data}], [{Size: "100", mount: " /mnt//data/"}], {size: 100 GB, mount: /mnt/data}]
- path: maintenance.rebootWindow
  as: ["Sat,Sun 03:00-05:00 Europe/Berlin", "sunday, saturdays 3:00 - 5:00 europe/berlin\r", "SAT-SUN 03:00\u201305:00 Europe/Berlin"]
- {path: maintenance.rebootWindow, as: ["daily 00:00-24:00 UTC", "0:00-24:00 utc", "Mon-Sun 00:00-24:00UTC"]}
- {path: pools.general.site, as: [hetzner, " Hetzner\r"]}
- {path: wireguard.mtu, as: [1380, "1380", " 1380 "]}
- {path: wireguard, as: [{rotation: 2}, {Rotation: "2", joined_networks: {}}], base: proxmox}
