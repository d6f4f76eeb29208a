# Each case edits a good stack file (`base`), and lists what the error must say for each path. No other may appear.
- edit: {kubernetes.podCIRD: 10.1.0.0/16}
  says: {kubernetes.podCIRD: Did you mean podCidr}
- edit: {pols: {}}
  says: {pols: Did you mean pools}
- edit: {pools.control.rol: control-plane, pools.control.role: GONE}
  says: {pools.control.rol: Did you mean role}
- edit: {kubernetes.podCidr: 10.1.0.0/16, kubernetes.pod_cidr: 10.2.0.0/16}
  says: {kubernetes: are the same key}
- edit: {kubernetes: GONE}
  says: {kubernetes: is missing}
- edit: {kubernetes: 1.34.3}
  says: {kubernetes: must be a block}
- edit: {kubernetes: "version:\_1.34.3"}
  says: {kubernetes: non-breaking space}
- edit: {kubernetes.version: 1.30}
  says: {kubernetes.version: YAML reads 1.30 as the number 1.3. 1.30 is not supported}
- edit: {kubernetes.version: "1.37"}
  says: {kubernetes.version: names no patch}
- edit: {kubernetes.version: latest}
  says: {kubernetes.version: Give three numbers}
- edit: {kubernetes.version: 1.29.1}
  says: {kubernetes.version: from 1.33 to 1.38}
- edit: {kubernetes.podCidr: 10.96.0.0/16}
  says: {kubernetes.podCidr: overlaps kubernetes.serviceCidr}
- edit: {kubernetes.serviceCidr: 10.0.0.0/16}
  says: {kubernetes.serviceCidr: overlaps hetzner.networkCidr}
- edit: {kubernetes.podCidr: 10.244.0.0/22}
  says: {kubernetes.podCidr: holds 4 nodes}
- edit: {kubernetes.podCidr: "fd00::/48"}
  says: {kubernetes.podCidr: is IPv6}
- edit: {kubernetes.apiServer.extraArgs: {etcd-servers: x}}
  says: {kubernetes.apiServer.extraArgs.etcd-servers: is set by Keelyard}
- edit: {kubernetes.apiServer.extraArgs: {v: "1\n2"}}
  says: {kubernetes.apiServer.extraArgs.v: line break}
- edit: {kubernetes.apiServer.auditPolicy: "rules: ["}
  says: {kubernetes.apiServer.auditPolicy: not valid YAML}
- edit: {kubernetes.kubelet: {cgroupDriver: systemd}}
  says: {kubernetes.kubelet: is set by Keelyard}
- edit: {kubernetes.registryMirrors: {docker.io: "https://me:hunter2@mirror.example.com"}}
  says: {kubernetes.registryMirrors.docker.io: would not stay secret}
- edit: {pools.control.count: 2}
  says: {pools.control: an even number}
- edit: {pools.control.count: 7}
  says: {pools.control: "Use 1, 3 or 5"}
- edit: {pools.control.count: 0}
  says: {pools: there is no control plane}
- edit: {pools.general.count: 1000000}
  says: {pools.general.count: from 0 to 250}
- edit: {pools.general.count: true}
  says: {pools.general.count: not a whole number}
- edit: {pools.general.nodes: [1]}
  says: {pools.general: has count and nodes}
- edit: {pools.general: null}
  says: {pools.general: has no size}
- edit: {pools.General: {count: 1}}
  says: {pools: differ only in case}
- edit: {pools.general.count: 95, pools.general.ingress: false}
  says: {pools: more than the 97}
- edit: {pools.general.count: 26}
  says: {hetzner.balancerType: takes 25 targets}
- edit: {pools.general.taints: [dedicated=batch]}
  says: {"pools.general.taints[0]": "key=value:Effect"}
- edit: {pools.general.taints: ["a=1:NoSchedule", "a=2:NoSchedule"]}
  says: {pools.general.taints: same key and effect}
- edit: {pools.general.labels: {tier: "$(reboot)"}}
  says: {pools.general.labels.tier: not a valid value}
- edit: {pools.general.labels: {release: 1.10}}
  says: {pools.general.labels.release: Put it in quotes}
- edit: {pools.general.sysctls: {net.ipv4.ip_forward: 0}}
  says: {pools.general.sysctls.net.ipv4.ip_forward: can't be 0}
- edit: {pools.control.serverType: cpx12}
  says: {pools.control.serverType: too small}
- edit: {pools.general.serverType: large}
  says: {pools.general.serverType: "not a server type, such as cpx22"}
- edit: {pools.general.image: fedora-44}
  says: {pools.general.image: Use debian-13}
- edit: {pools.general.cores: 4}
  says: {pools.general.cores: does not apply to machines on Hetzner}
- edit: {pools.general.firstAddress: 10.0.138.2}
  says: {pools.general: another firstAddress}
- edit: {pools.general.firstAddress: 10.0.0.9}
  says: {pools.general.firstAddress: outside their subnet}
- edit: {name: a-cluster-with-a-rather-long-name-to-it, pools.also-long-winded: {count: 1}}
  says: {pools.also-long-winded: over 52 characters}
- edit: {hetzner.adminCidrs: GONE}
  says: {hetzner.adminCidrs: is missing}
- edit: {hetzner.adminCidrs: []}
  says: {hetzner.adminCidrs: nobody could reach}
- edit: {hetzner.adminCidrs: [203.0.113.7/24]}
  says: {"hetzner.adminCidrs[0]": is ambiguous}
- edit: {hetzner.adminCidrs: ["2001:db8::/32"]}
  says: {hetzner.adminCidrs: the gateway has no IPv6 address}
- edit: {hetzner.location: fsn}
  says: {hetzner.location: Try fsn1}
- edit: {hetzner.domain: "https://example.com"}
  says: {hetzner.domain: with no scheme}
- edit: {hetzner.zone: other.org}
  says: {hetzner.zone: does not hold example.com}
- edit: {hetzner.domain: [example.com, example.org], hetzner.zone: other.org}
  says: {hetzner.zone: does not hold example.com or example.org}
- edit: {hetzner.domain: [example.com, "https://example.org", localhost]}
  says: {"hetzner.domain[1]": with no scheme, "hetzner.domain[2]": is not a domain}
- edit: {hetzner.domain: "example.com, example.org"}
  says: {hetzner.domain: Write several domains as a list}
- edit: {hetzner.domain: {example.com: true}}
  says: {hetzner.domain: must be a list}
- edit: {hetzner.domains: [example.org]}
  says: {hetzner.domains: "Did you mean domain?"}
- edit: {hetzner.domain: [a.org, b.org, c.org, d.org, e.org, f.org, g.org, h.org, i.org, j.org, k.org]}
  says: {hetzner.domain: "needs 11 certificates, and a balancer of type lb11 takes 10. Set hetzner.balancerType to lb21"}
- edit: {hetzner.certificate: [a, b, c, d, e, f, g, h, i, j, k]}
  says: {hetzner.certificate: names 11 certificates}
- edit: {hetzner.ports: {80: 30080, 443: 30443}}
  says: {hetzner.ports.80: serves ingress on 80, hetzner.ports.443: serves ingress on 443}
- edit: {hetzner.ports: {30432: 5432, 25: 32768}}
  says: {hetzner.ports.30432: "5432 is outside the NodePort range, 30000 to 32767", hetzner.ports.25: is outside}
- name: a NodePort range of one's own
  edit: {hetzner.ports: {25: 30025, 26: 443, 27: 1080}, kubernetes.apiServer.extraArgs: {service-node-port-range: 80+1000}}
  says: {hetzner.ports.25: 80 to 1080, hetzner.ports.26: the nodes serve ingress on 443}
- edit: {hetzner.ports: {25: 30025}, kubernetes.apiServer.extraArgs: {service-node-port-range: wide}}
  says: {kubernetes.apiServer.extraArgs.service-node-port-range: is not a range of ports}
- edit: {hetzner.ports: {70000: 30432, 53/udp: 30053, 25: null}}
  says: {hetzner.ports.70000: from 1 to 65535, hetzner.ports.53/udp: not a whole number, hetzner.ports.25: not a whole number}
- edit: {hetzner.ports: [5432]}
  says: {hetzner.ports: "as in {5432: 30432}"}
- edit: {hetzner.ports: {"5432:30432": null}}
  says: {hetzner.ports: Put a space after the colon}
- edit: {hetzner.ports: {5432: 30432, "5432": 30433}}
  says: {hetzner.ports: forwards 5432 to both 30432 and 30433}
- edit: {ingress.controller: none, hetzner.domain: GONE, hetzner.ports: {5432: 30432}}
  says: {hetzner.ports: needs the ingress balancer}
- edit: {hetzner.ports: {1: 30001, 2: 30002, 3: 30003, 4: 30004, 5: 30005}}
  says: {hetzner.ports: "takes 5 services, of which ingress uses 1. Set hetzner.balancerType to lb21"}
- edit: {hetzner.domain: GONE, hetzner.ports: {1: 30001, 2: 30002, 3: 30003, 4: 30004}}
  says: {hetzner.ports: of which ingress uses 2}
- edit: {apiEndpoint: {virtualIp: 10.0.0.9}}
  says: {apiEndpoint: does not apply on Hetzner}
- edit: {ssh.authorizedKeys: [~/.ssh/id_ed25519.pub]}
  says: {"ssh.authorizedKeys[0]": not one public key}
- edit: {restore.snapshot: newest}
  says: {restore.snapshot: a snapshot's name}
- name: all at once
  edit:
    kubernetes.podCidr: 10.0.0.0/16
    kubernetes.runtme: containerd
    pools.control.count: 4
    pools.control.serverType: cpx12
    pools.general.serverType: large
    pools.general.taints: oops
  says:
    kubernetes.podCidr: overlaps
    kubernetes.runtme: runtime
    pools.control: even
    pools.control.serverType: too small
    pools.general.serverType: not a server type
    pools.general.taints[0]: not a taint

- base: proxmox
  edit: {apiEndpoint: GONE}
  says: {apiEndpoint: needs one of virtualIp}
- base: proxmox
  edit: {apiEndpoint.virtualIp: 192.168.1.12}
  says: {apiEndpoint.virtualIp: is the address of dev-control-2}
- base: proxmox
  edit: {apiEndpoint.virtualIp: 192.168.2.10}
  says: {apiEndpoint.virtualIp: is outside 192.168.1.0/24}
- base: proxmox
  edit: {pools.control.firstAddress: GONE}
  says: {pools.control.firstAddress: etcd needs fixed addresses}
- base: proxmox
  edit: {pools.control.firstAddress: 192.168.1.11}
  says: {pools.control.firstAddress: Write it as 192.168.1.11/24}
- base: proxmox
  edit: {pools.control.firstAddress: 192.168.1.253/24}
  says: {pools.control.firstAddress: puts nodes outside}
- base: proxmox
  edit: {pools.general.firstVmId: 213}
  says: {pools.general: another firstVmId}
- base: proxmox
  edit: {pools.control.memory: 1GiB}
  says: {pools.control: too small}
- base: proxmox
  edit: {pools.general.memory: 8}
  says: {pools.general.memory: Give it a unit}
- base: proxmox
  edit: {proxmox.template: GONE, proxmox.image: "https://example.com/debian.qcow2"}
  says: {pools.general.firstAddress: DHCP needs the guest agent}
- base: proxmox
  edit: {proxmox.endpoint: "http://pve.lan:8006"}
  says: {proxmox.endpoint: "Write it as https://pve.lan:8006"}
- base: proxmox
  edit: {proxmox.apiToken: 0b5c-only-the-secret}
  says: {proxmox.apiToken: user@realm!name=secret}
- base: proxmox
  edit: {pools.metal.hosts.nuc: {address: 192.168.1.50}}
  says: {ssh.privateKey: existing hosts need it}
- base: proxmox
  edit: {pools.metal.hosts.nuc: {adress: 192.168.1.50}}
  says: {pools.metal.hosts.nuc.adress: Did you mean address, pools.metal.hosts.nuc.address: is missing}
- base: proxmox
  edit: {addons.csi: true}
  says: {addons.csi: only on Hetzner}
- base: proxmox
  edit: {join.stack: acme/keelyard/main}
  says: {apiEndpoint: Set it there}
- edit: {join.stack: acme/keelyard/main}
  says: {hetzner: a network and a gateway of its own}
- edit: {addons.cloudController: true, allowJoin: true}
  says: {addons.cloudController: joined host}
- edit: {maintenance.forceDrain: ture}
  says: {maintenance.forceDrain: "is not true, false or a node's name"}
- edit: {backup.password: a password that is long enough}
  says: {backup.password: Add backup.s3}
- edit: {backup.volumes: {every: 24h}}
  says: {backup.volumes: Add backup.s3}
- edit: {restore.volumes: latest}
  says: {restore.volumes: needs backup.volumes}
- edit: {restore.volumes: dev-control-1-20270131-060000}
  says: {restore.volumes: the name of a backup of volumes}
- edit: {restore: {snapshot: latest, namespaces: [shop]}}
  says: {restore.namespaces: needs restore.volumes}
- edit: {restore: {}}
  says: {restore: names nothing}
- edit: {backup.password: short}
  says: {backup.password: Use 16 or more}
- edit: {pools.general.labels: {since: 2027-01-31 00:00:00 +0000 UTC}}
  says: {pools.general.labels.since: 'Put it in quotes, as in "2027-01-31"'}
- edit: {maintenance.rebuild: {dev-general-1: false}}
  says: {maintenance.rebuild.dev-general-1: and so would false}
- edit: {ingress.timeout: 10m}
  says: {ingress.timeout: takes 30s to 5m}
- edit: {kubernetes.cni: none, kubernetes.networkPolicy: true}
  says: {kubernetes.cni: no node would become Ready, kubernetes.networkPolicy: is for Flannel}
- edit: {ingress.gatewayApi: true, ingress.controller: nginx}
  says: {ingress.gatewayApi: needs Traefik}
- edit: {kubernetes.exposeMetrics: true, kubernetes.scheduler.extraArgs: {bind-address: 0.0.0.0}}
  says: {kubernetes.scheduler.extraArgs.bind-address: would take a port}
- edit:
    kubernetes.registries: {docker.io: {username: a, password: hunter2}}
    kubernetes.registryMirrors: {docker.io: "http://mirror.lan"}
  says: {kubernetes.registryMirrors.docker.io: would be sent the login for docker.io}
- name: a mirror with TLS for a registry with a login
  edit:
    kubernetes.registries: {ghcr.io: {username: a, password: hunter2}}
    kubernetes.registryMirrors: {ghcr.io: "https://ghcr.io.example.com", docker.io: "https://mirror.example.com"}
  says: {kubernetes.registryMirrors.ghcr.io: would be sent the login for ghcr.io}
- name: a mirror of Docker Hub, whose login has its other name
  edit:
    kubernetes.registries: {index.docker.io: {username: a, password: hunter2}}
    kubernetes.registryMirrors: {docker.io: "https://mirror.example.com"}
  says: {kubernetes.registryMirrors.docker.io: would be sent the login for index.docker.io}
- edit: {apps.charts.a: {chart: "oci://u:hunter2@host/x", version: 1.0.0}}
  says: {apps.charts.a.chart: holds a user name or password}
- edit: {addons.crdMirror: "https://u:hunter2/w@host", pools.general.count: many}
  says: {addons.crdMirror: holds a user name or password, pools.general.count: not a whole number}
- name: a password that looks like a port and a path
  edit: {addons.crdMirror: "u:123/hunter2@host"}
  says: {addons.crdMirror: holds a user name or password}
- edit: {kubernetes.apiServer.oidc: {issuerUrl: "https://u:hunter2@id.example.com", clientId: a}}
  says: {kubernetes.apiServer.oidc.issuerUrl: holds a user name or password}
- edit: {addons.crdMirror: "https://host/x?token=hunter2"}
  says: {addons.crdMirror: is not a plain http or https address}
- edit: {kubernetes.registryMirrors: {"u:hunter2@host": "https://mirror.example.com"}}
  says: {"kubernetes.registryMirrors.***@host": is not a registry's host}
- edit: {ingress: "{controller: nginx}"}
  says: {ingress: is a block in quotes}
- edit: {kubernetes.kubeProxy: {conntrack: {maxPerCor: 1}, iptables: {syncPeriod: 30}}}
  says: {kubernetes.kubeProxy.conntrack.maxPerCor: Did you mean maxPerCore, kubernetes.kubeProxy.iptables.syncPeriod: with its unit}
- edit: {kubernetes.registries: {registry: {password: hunter2}}}
  says: {kubernetes.registries.registry: has no username}
- edit: {loadBalancer.addresses: 10.0.9.0/28}
  says: {loadBalancer.addresses: works only on a LAN}
- base: proxmox
  edit: {loadBalancer.addresses: 192.168.1.5-192.168.1.10}
  says: {loadBalancer.addresses: overlaps apiEndpoint.virtualIp (192.168.1.10)}
- base: proxmox
  edit: {loadBalancer.addresses: 192.168.1.13}
  says: {loadBalancer.addresses: overlaps dev-control-3}
- base: proxmox
  edit: {loadBalancer.addresses: 192.168.2.0/28, pools.general: GONE}
  says: {loadBalancer.addresses: "is outside the nodes' network, 192.168.1.0/24"}
- base: proxmox
  edit: {loadBalancer.addresses: [192.168.1.200-192.168.1.210, 192.168.1.208/29]}
  says: {loadBalancer.addresses: List each address once}
- base: proxmox
  edit: {loadBalancer.addresses: 192.168.1.200-220}
  says: {"loadBalancer.addresses[0]": Write both ends out}
- edit: {users.oncall: {role: edit, namespaces: []}}
  says: {users.oncall: remove the key to mean all}
- edit: {users.oncall: {role: view, expires: 06/07/2027}}
  says: {users.oncall.expires: "Write the year, month and day, as in 2027-06-30"}
- edit: {users.oncall: {role: view, expires: "2027-02-30"}}
  says: {users.oncall.expires: is no day of the calendar}
- edit: {users: {ann@example: {role: view}}}
  says: {users.ann@example: splits a name at its dots}
- edit: {users.ann.b.lee@example.com.role: view}
  says: {users.ann: splits a name at its dots}
- edit: {users: {a/b@example.com: {role: view}}}
  says: {users.a/b@example.com: is not an e-mail address}
- edit: {users.oncall: {role: owner}}
  says: {users.oncall.role: "is not one of view, edit, admin"}
- edit: {apps.charts.cache: {chart: redis, version: 1.2.3}}
  says: {apps.charts.cache: has no repository}
- edit: {apps.charts.cache: {chart: redis, repository: charts.example.com}}
  says: {apps.charts.cache: has no version}
- edit: {apps.charts.shop: {chart: ./charts/shop, version: 1.2.3}}
  says: {apps.charts.shop: has both a folder and a version}
- edit: {apps.charts.cache: {chart: bitnami/redis, repository: charts.example.com, version: 1.2.3}}
  says: {apps.charts.cache: or give only a name}
- edit: {apps.charts.a: {chart: /home/me/shop}, apps.charts.b: {chart: 'C:\shop'}, apps.charts.c: {chart: ~/shop}}
  says: {apps.charts.a.chart: another computer, apps.charts.b.chart: another computer, apps.charts.c.chart: another computer}
- edit: {apps.secrets: {shop/my_db: {a: hunter2}, a/b/c: {a: hunter2}}}
  says: {apps.secrets.shop/my_db: is not NAMESPACE/NAME, apps.secrets.a/b/c: is not NAMESPACE/NAME}
- edit: {apps.secrets: {a: hunter2, b: {}, c: {d: null, e: [hunter2], f g: hunter2}}}
  says:
    apps.secrets.a: must be a map
    apps.secrets.b: has no keys
    apps.secrets.c.d: is empty
    apps.secrets.c.e: must be text
    apps.secrets.c.f g: is not a key
- edit: {apps.secrets.shop/tls.tls.key: hunter2}
  says: {apps.secrets.shop/tls.tls: needs brackets}
- edit: {apps.secrets: {pull: {.dockerconfigjson: hunter2}}}
  says: {apps.secrets.pull: is not JSON}
- edit: {apps.secrets: {db: {a: hunter2}, default/db: {b: hunter2}}}
  says: {apps.secrets: has two keys}
- edit: {apps.charts.cache: {chart: "oci://a.example.com/redis", version: ^1.2}}
  says: {apps.charts.cache.version: is not an exact version}
- edit:
    apps.charts.a: {chart: "oci://a.example.com/a", version: 1.0.0, after: b}
    apps.charts.b: {chart: "oci://a.example.com/b", version: 1.0.0, after: [a, cahce]}
  says: {apps.charts: wait in a circle, apps.charts.b.after: cahce is not in apps.charts}
- edit: {hetzner.gateways: 2}
  says: {hetzner.failoverToken: is missing}
- edit: {hetzner.gateways: 3}
  says: {hetzner.gateways: from 1 to 2}
- edit: {hetzner.gateways: 2, hetzner.failoverToken: hunter2}
  says: {hetzner.failoverToken: has 7 characters}
- edit: {pools.general.locations: [fsn1, ash]}
  says: {pools.general.locations: "Use any of fsn1, nbg1, hel1"}
- base: proxmox
  edit: {pools.general.locations: [fsn1]}
  says: {pools.general.locations: does not apply}
- edit: {pools.general.pciDevices: [gpu]}
  says: {pools.general.pciDevices: does not apply}
- edit: {maintenance.rebootWindow: "Sun 03:00-05:00"}
  says: {maintenance.rebootWindow: names no time zone}
- edit: {maintenance.rebootWindow: "Sun 03:00-05:00 CET"}
  says: {maintenance.rebootWindow: a place such as Europe/Berlin}
- edit: {maintenance.rebootWindow: "Son 03:00-05:00 UTC"}
  says: {maintenance.rebootWindow: is not a day}
- edit: {maintenance.rebootWindow: "Sun 03:00-03:00 UTC"}
  says: {maintenance.rebootWindow: shorter than 15 minutes}
- edit: {maintenance.rebootWindow: "0 3 * * 0"}
  says: {maintenance.rebootWindow: is not a window}
- edit: {pools.general.packages: [containerd-]}
  says: {"pools.general.packages[0]": is not a package's name}
- edit: {pools.general.packages: [kubelet]}
  says: {"pools.general.packages[0]": is installed by Keelyard}
- edit: {pools.general.packages: [nfs-common], pools.general.prepared: true}
  says: {pools.general.packages: prepared pool}
- edit: {pools.general.dataDisks: [{size: 5}]}
  says: {pools.general.dataDisks: a volume has 10 to 10240}
- edit: {pools.general.dataDisks: [{size: 10}, {size: 10}]}
  says: {pools.general.dataDisks: two disks named raw}
- edit: {pools.general.dataDisks: [{size: 10, mount: /var/lib}]}
  says: {"pools.general.dataDisks[0].mount": would hide or share}
- edit: {pools.general.dataDisks: [{size: 10, mount: "/mnt/a b"}]}
  says: {"pools.general.dataDisks[0].mount": is not a plain path}
- edit: {pools.general.dataDisks: [{size: 10, mount: /mnt/../etc}]}
  says: {"pools.general.dataDisks[0].mount": is not a plain path}
- edit: {pools.general.dataDisks: [{size: 10, mount: /mnt/a}, {size: 10, mount: /mnt/a/b}]}
  says: {pools.general.dataDisks: one within the other}
- edit: {pools.general.dataDisks: [{size: 10, mont: /mnt/a}]}
  says: {"pools.general.dataDisks[0].mont": Did you mean mount}
- edit: {pools.general.dataDisks: [{mount: /mnt/a}]}
  says: {"pools.general.dataDisks[0].size": is missing}
- edit: {pools.general.dataDisks: [100GiB]}
  says: {"pools.general.dataDisks[0]": must be a block}
- edit: {adopt: true}
  says: {adopt: existing hosts}
- edit: {pools.general.site: proxmox}
  says: {pools.general.site: is no block of this file}
- edit: {proxmox: {endpoint: pve.lan, node: pve1, template: 9000}}
  says: {proxmox: has no pool}
- edit: {proxmox: {endpoint: pve.lan, node: pve1, template: 9000, network: {gateway: 10.0.5.1}}, pools.home: {site: proxmox, count: 1, firstAddress: 10.0.5.9/24}}
  says: {pools.home.firstAddress: overlaps hetzner.networkCidr}
- edit: {proxmox: {endpoint: pve.lan, node: pve1, template: 9000}, pools.home: {site: proxmox, count: 1}, addons.cloudController: true}
  says: {addons.cloudController: would delete a Node at proxmox}
- edit: {proxmox: {endpoint: pve.lan, node: pve1, template: 9000}, pools.home: {site: proxmox, count: 1, ingress: true}}
  says: {pools.home.ingress: the balancer reaches only hetzner}
- edit: {pools.far: {site: office, hosts: {a: {address: 10.244.3.3}}}}
  says: {kubernetes.podCidr: overlaps pools.far.hosts.a.address, ssh.privateKey: is missing}
- base: proxmox
  edit: {pools.far: {site: office, hosts: {a: {address: 192.168.50.3}}}}
  says: {wireguard.hub: Name a node that the other sites can reach, ssh.privateKey: is missing}
- base: proxmox
  edit: {pools.far: {site: office, hosts: {a: {address: 192.168.1.77}}}, wireguard.hub: dev-far-b}
  says: {wireguard.hub: Try dev-far-a, pools.far.hosts.a.address: overlaps pools.control.firstAddress, ssh.privateKey: is missing}
- base: proxmox
  edit: {hetzner: {adminCidrs: 203.0.113.7, domain: example.com}, pools.front: {site: hetzner, count: 1}, wireguard.hub: dev-front-1}
  says: {hetzner.domain: "Set `ingress: true` on a pool at Hetzner", wireguard.hub: gateway is the hub}
- base: proxmox
  edit: {hetzner: {adminCidrs: 203.0.113.7}, pools.far: {site: hetzner, role: control-plane, count: 2}, addons.cloudController: true}
  says: {pools.far: "set `remoteControlPlane: true`", addons.cloudController: would delete a Node at proxmox}
- edit: {pools.general.remoteControlPlane: true}
  says: {pools.general.remoteControlPlane: is only for control planes at another site}
- edit: {wireguard.joinedNetworks: {cabin: 10.0.7.0/24}}
  says: {wireguard.joinedNetworks: allowJoin, wireguard.joinedNetworks.cabin: overlaps hetzner.networkCidr}
- base: proxmox
  edit: {pools.control: {role: control-plane, hosts: {a: {address: 192.168.1.50}}}, pools.general.site: proxmox}
  says: {pools.control.site: "Write `site: proxmox` if they are", ssh.privateKey: is missing}
- edit: {backup.s3: {endpoint: s3.example.com, bucket: etcd, accessKey: a, secretKey: hunter2}}
  says: {backup.password: pulumi config set --secret --path backup.password}
- edit: {backup.every: 24}
  says: {backup.every: Write 24h for hours}
- edit: {backup.every: " 24 "}
  says: {backup.every: has no unit}
- edit: {backup.every: 2d}
  says: {backup.every: is not a time from 1s to 24h}
- edit: {maintenance.allowDataLoss: true}
  says: {"maintenance.allowDataLoss[0]": is no switch}
- edit: {maintenance.allowDataLoss: [dev-general-1, "shop/*"]}
  says: {"maintenance.allowDataLoss[1]": "is not the name of a node, a disk, a claim or a volume"}
- name: no pod network, whose NetworkPolicy is then off by itself
  edit: {kubernetes.cni: none}
  says: {kubernetes.cni: no node would become Ready}
- edit: {kubernetes.podSecurity: {shop: basline}}
  says: {kubernetes.podSecurity.shop: Try baseline}
- edit: {kubernetes.scheduleOnControlPlanes: maybe}
  says: {kubernetes.scheduleOnControlPlanes: is neither true nor false}
- base: proxmox
  edit: {pools.general.cpuType: hots}
  says: {pools.general.cpuType: is not a CPU type. Use one of host}
- base: proxmox
  edit: {pools.general.guestAgent: false}
  says: {pools.general.guestAgent: DHCP needs it}
- base: proxmox
  edit: {pools.general.usbDevices: ["10c4:ea60"]}
  says: {"pools.general.usbDevices[0]": is not a name that Proxmox allows}
- base: proxmox
  edit: {pools.general.usbDevices: [a, b, c, d, e]}
  says: {pools.general.usbDevices: "4"}
- edit: {pools.general.autoscale: {max: 3}}
  says: {pools.general: has count and autoscale}
- edit: {pools.burst: {autoscale: {min: 3, max: 2}}}
  says: {pools.burst.autoscale: above its max}
- edit: {pools.burst: {autoscale: {min: 1}}}
  says: {pools.burst.autoscale.max: is missing}
- edit: {pools.burst: {autoscale: true}}
  says: {pools.burst.autoscale: must be a block}
- base: proxmox
  edit: {pools.burst: {autoscale: {max: 2}}}
  says: {pools.burst.autoscale: does not apply to machines on Proxmox}
