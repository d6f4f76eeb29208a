# Every setting that has no mark from components/config/reach.py, by the block that it is in. Before you add one, follow an
# edit of it to a machine that exists: user data, `ignore_changes` and steps that run once all stop it on the way.

# The run that has the edit brings it to all that exists.
applied:
  "": protect allowJoin
  kubernetes: >-
    version networkPolicy podSecurity scheduleOnControlPlanes exposeMetrics kubelet allowCgroupV1
    encryptionRotation caRotation caRotationStopAfter
  kubernetes.apiServer: extraArgs extraSans admissionPlugins auditPolicy
  kubernetes.apiServer.oidc: issuerUrl clientId usernameClaim usernamePrefix groupsClaim groupsPrefix caCertificate
  kubernetes.controllerManager: extraArgs
  kubernetes.scheduler: extraArgs
  kubernetes.etcd: extraArgs
  kubernetes.kubeProxy: mode nodePortAddresses featureGates
  kubernetes.kubeProxy.conntrack: >-
    maxPerCore min tcpEstablishedTimeout tcpCloseWaitTimeout tcpBeLiberal udpTimeout udpStreamTimeout
  kubernetes.kubeProxy.iptables: masqueradeAll syncPeriod minSyncPeriod localhostNodePorts
  kubernetes.kubeProxy.nftables: masqueradeAll syncPeriod minSyncPeriod
  kubernetes.registries.*: username password caCertificate
  pools.*: count nodes labels taints sysctls kubelet ingress tags
  pools.*.autoscale: min max
  pools.*.hosts.*: nodeName
  pools.*.talos: version installerImage interface gateway nameservers
  pools.*.dataDisks: size mount name deleteWithNode
  ingress: controller gatewayApi virtualIp timeout
  ingress.defaultCertificate: certificate key
  loadBalancer: addresses
  addons: localPath metricsServer csi
  apps: manifests secrets
  apps.charts.*: chart repository version namespace valuesFiles values
  users.*: role namespaces rotation expires
  ssh: authorizedKeys rotation
  wireguard: rotation mtu hub hubAddress joinedNetworks
  admin: rotation
  watcher: rotation
  maintenance: reboot rebootWindow poweredOff resize rebuild bridgeEtcd
  backup: enabled every keep heartbeat password rotation
  backup.s3: endpoint bucket region accessKey secretKey caCertificate
  backup.volumes: every keep
  restore: snapshot volumes namespaces
  hetzner: >-
    adminCidrs domain zone certificate dnsRecords ports gateways failoverToken addressRotation balancerType nameservers
  proxmox: imageDatastore
  proxmox.network: nameservers

# It says how a run logs in, fetches or behaves. No machine holds it.
for the run:
  kubernetes: newKubeletFields
  pools.*: remoteControlPlane
  pools.*.hosts.*: port user hostKey certFingerprint
  pools.*.talos: unlisted
  pools.*.hosts.*.jump: address port user hostKey
  addons: crdMirror
  apps.charts.*: after
  maintenance: maxUnavailable drainTimeout forceDrain allowDataLoss
  hetzner: takeOverRecords
  proxmox: endpoint apiToken caCertificate insecure

# An edit is refused for a node that exists.
fixed for a node:
  pools.*: role site prepared firstVmId
  pools.*.hosts.*: address staticAddress
  pools.*.talos: installDisk

fixed:
  "": name adopt
  kubernetes: runtime cni podCidr serviceCidr dnsDomain
  apiEndpoint: virtualIp host port
  join: stack site
  hetzner: location networkCidr
