# A cluster on machines that exist. Set the key with `pulumi config set --secret --path ssh.privateKey < KEY_FILE`.
config:
  keelyard:kubernetes:
    version: 1.37.3
  keelyard:apiEndpoint: {host: k8s.example.com} # your own balancer; or {virtualIp: 192.168.1.10}
  keelyard:pools:
    control:
      role: control-plane
      hosts:
        nuc: {address: 192.168.1.50, user: ops}
    metal:
      hosts:
        attic: {address: 192.168.1.51, user: ops, port: 2222, jump: {address: 192.168.1.2, user: ops}}
