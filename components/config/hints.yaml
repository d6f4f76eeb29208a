# What to do about a key that Keelyard doesn't have. Most are hetzner-k3s's, KubeOne's or Kubespray's.
# By block, with . for the top of the file. Each hint has its keys, in any spelling. A setting's path goes in backticks.

. kubernetes:
  Use `kubernetes.version`: versions kube_version k3s_version kubernetes_version
  Use `kubernetes.podCidr`: podSubnet kube_pods_subnet cluster_cidr podNetworkCidr
  Use `kubernetes.serviceCidr`: serviceSubnet kube_service_addresses
  Use `kubernetes.dnsDomain`: clusterDomain serviceDomainName
  Use `kubernetes.cni`: networkPlugin kube_network_plugin
  Use `kubernetes.runtime`: containerRuntime container_manager
  Use `kubernetes.podCidr`, `kubernetes.serviceCidr` and `kubernetes.cni`: network networking clusterNetwork
  Use `kubernetes.kubeProxy.mode`: kube_proxy_mode
  Use `kubernetes.scheduleOnControlPlanes`: schedule_workloads_on_masters allowSchedulingOnControlPlanes
  Use `kubernetes.apiServer.extraArgs`: apiServerArgs kube_api_server_args kube_kubeadm_apiserver_extra_args
  Use `kubernetes.apiServer.extraSans`: certSANs supplementary_addresses_in_ssl_keys
  Use `kubernetes.apiServer.oidc`: oidc openidConnect kube_oidc_auth
  Use `kubernetes.apiServer.auditPolicy`: audit auditLog auditPolicy staticAuditLog kubernetes_audit
  Use `kubernetes.kubelet`, which takes the fields of KubeletConfiguration: kubelet_args kubeletConfig
  Use `kubernetes.registryMirrors`: mirrors registryConfiguration containerd_registries_mirrors
  Set the flag service-node-port-range in `kubernetes.apiServer.extraArgs`: nodePortRange kube_apiserver_node_port_range
  Set them for each component, as in `kubernetes.apiServer.extraArgs` and `kubernetes.kubelet`: featureGates kube_feature_gates

. hetzner:
  Run pulumi config set --secret hcloud:token, or export HCLOUD_TOKEN: hetzner_token hcloud_token

.:
  Use `name`: cluster_name
  Use `kubernetes.version`: version
  Use `protect`: protect_against_deletion
  Machines are listed in `pools`: masters_pool worker_node_pools controlPlane staticWorkers dynamicWorkers nodePools workers nodes hosts
  Use `pools.*.packages`: additional_packages
  Use `kubernetes.registries`: registries
  Use `apps.charts`: charts helmReleases
  Use `apps.manifests`: manifests
  Use `apps.secrets`: secrets

pools.*:
  For a further disk, use `pools.*.dataDisks`, each with its size and mount: mount mounts disks volumes extraDisks
  Use `pools.*.count`: instance_count replicas
  On Hetzner, use `pools.*.serverType`. On Proxmox, use `pools.*.cores` and `pools.*.memory`: instance_type machineType type size
  Use `pools.*.cores`: cpus vcpus
  Use `pools.*.memory`: ram
  Use `pools.*.disk`: diskSize
  Use `pools.*.packages`: additional_packages
  Use `pools.*.labels`: nodeLabels
  Use `pools.*.taints`: nodeTaints
  Use `pools.*.firstAddress`: firstIp
  Use `ssh.authorizedKeys`: sshKeys sshPublicKeys
  On Hetzner, use `pools.*.autoscale`: autoscaling minCount maxCount min_instances max_instances
  Keelyard runs no commands of yours. It has `pools.*.packages`, `pools.*.sysctls` and `pools.*.kernelModules`: >-
    cloudInit userData post_create_commands additional_pre_k3s_commands additional_post_k3s_commands

pools.*.hosts.*:
  Use `pools.*.hosts.*.address`: ip publicAddress privateAddress ansible_host
  Use `pools.*.hosts.*.user`: sshUsername ansible_user username
  Use `pools.*.hosts.*.port`: sshPort ansible_port
  Use `pools.*.hosts.*.jump`: bastion
  Use `pools.*.hosts.*.nodeName`: hostname
  Put the key itself in `ssh.privateKey`: sshPrivateKeyFile ansible_ssh_private_key_file

hetzner:
  Run pulumi config set --secret hcloud:token, or export HCLOUD_TOKEN: token apiToken
  Use `hetzner.location`: region networkZone
  Use `hetzner.networkCidr`: network subnet private_network
  Use `hetzner.adminCidrs`: allowed_networks adminIps
  Use `hetzner.balancerType`: loadBalancerType
  Use `hetzner.zone`: dnsZone
  Use `pools.*.serverType`: serverType instance_type
  Use `ssh.authorizedKeys`: sshKeys

proxmox:
  Use `proxmox.endpoint`: url apiUrl host
  Keelyard logs in with a token. Use `proxmox.apiToken`: token username password
  Use `proxmox.datastore`: storage
  Use `proxmox.template`: templateId
  Use `proxmox.image`: imageUrl
  Use `proxmox.network.bridge`: bridge
  Use `proxmox.network.vlan`: vlan
  Use `proxmox.node`, or `pools.*.proxmoxNodes` for several: nodes

ssh:
  Put the key itself in `ssh.privateKey`: private_key_path privateKeyFile
  Put the key itself in `ssh.authorizedKeys`: publicKey publicKeys public_key_path keys

apiEndpoint:
  Use `apiEndpoint.virtualIp`: vip
  Use `apiEndpoint.host`: hostname
  Use `kubernetes.apiServer.extraSans`: alternativeNames

addons:
  Install it as a chart, in `apps.charts`: certManager longhorn dashboard
  Use `ingress.controller`: traefik nginx ingress ingressNginx
  Use `loadBalancer.addresses`: metallb servicelb
  Use `addons.localPath`: local_path_storage_class local_path_provisioner_enabled
  Use `addons.metricsServer`: metrics metrics_server_enabled
  Use `addons.csi`: csi_driver
  Use `addons.cloudController`: ccm cloud_controller_manager
  Your own files go in `apps.manifests`: path

backup:
  Use `backup.every`: schedule interval
  Use `backup.keep`: retention
  Use `backup.s3.bucket`: bucket

apps:
  Use `apps.charts`: helm helmReleases

apps.charts.*:
  Use `apps.charts.*.repository`: repo repoURL
  Give the folder as `apps.charts.*.chart`, such as ./charts/shop: path folder
  Use `apps.charts.*.after`: dependsOn needs
