# A NixOS module for a Proxmox template that pools with `prepared: true` can clone.
# docs/prepared.md says how far it has been checked.
{ lib, pkgs, modulesPath, ... }:

let
  tools = with pkgs; [ kubernetes cri-tools conntrack-tools curl ethtool iproute2 iptables keepalived restic util-linux ];
in
{
  imports = [ "${modulesPath}/virtualisation/proxmox-image.nix" ];

  environment.systemPackages = tools;
  services.openssh.enable = true;
  services.openssh.settings.PasswordAuthentication = false;
  services.qemuGuest.enable = true;
  services.cloud-init.settings.ssh_deletekeys = false; # Keelyard pins the host key
  networking.firewall.enable = false;

  # Add a pool's own kernelModules and sysctls here too: on a prepared pool they are only checked.
  boot.kernelModules = [ "overlay" "br_netfilter" ];
  boot.kernel.sysctl = {
    "net.ipv4.ip_forward" = 1;
    "net.bridge.bridge-nf-call-iptables" = 1;
  };

  virtualisation.containerd = {
    enable = true;
    settings.plugins."io.containerd.grpc.v1.cri" = {
      cni.bin_dir = lib.mkForce "/opt/cni/bin"; # Flannel adds its own plugin there
      containerd.runtimes.runc = {
        runtime_type = "io.containerd.runc.v2";
        options.SystemdCgroup = true;
      };
    };
  };
  systemd.tmpfiles.rules = map
    (name: "L+ /opt/cni/bin/${name} - - - - ${pkgs.cni-plugins}/bin/${name}")
    [ "bridge" "host-local" "loopback" "portmap" ];

  # Not services.kubernetes, which would set the cluster up in its own way.
  systemd.services.kubelet = {
    wantedBy = [ "multi-user.target" ];
    after = [ "containerd.service" ];
    path = tools;
    startLimitIntervalSec = 0;
    serviceConfig = {
      EnvironmentFile = "-/var/lib/kubelet/kubeadm-flags.env";
      ExecStart = lib.concatStringsSep " " [
        "${pkgs.kubernetes}/bin/kubelet"
        "--config=/var/lib/kubelet/config.yaml"
        "--kubeconfig=/etc/kubernetes/kubelet.conf"
        "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"
        "$KUBELET_KUBEADM_ARGS"
      ];
      Restart = "always";
      RestartSec = 10;
    };
  };

  # Puts Keelyard's own units back at each boot: the virtual addresses, backups and certificate renewal.
  systemd.services.keelyard = {
    wantedBy = [ "multi-user.target" ];
    unitConfig.ConditionPathExists = "/var/lib/keelyard/bin/boot";
    serviceConfig = {
      Type = "oneshot";
      ExecStart = "/var/lib/keelyard/bin/boot";
    };
  };

  system.stateVersion = "25.11";
}
