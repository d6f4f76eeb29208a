# A keepalived for each virtual address that this node may hold. It holds one only while its own service is healthy.

keep_address() { # NAME ADDRESS PASSWORD HEALTH_URL
  local unit=keelyard-$1-address.service settings=$STATE/keepalived-$1.conf interface
  [ -n "$2" ] || { remove_unit "$unit" && return; }
  need_program keepalived keepalived
  log_phase "setting up the virtual address $2" "See journalctl -u $unit."
  interface=$(ip -o address show to "$ADDRESS/32" | cut -d' ' -f2)
  [ -n "$interface" ] || fail "It no longer has the address $ADDRESS. Give it that again, or replace the node."
  [[ $(ip -o route get "$2") != *" via "* ]] || fail "$2 is not on the LAN of $ADDRESS. Choose a free address there."
  put_program "check-$1" "exec curl -fsk --max-time 2 -o /dev/null $4"
  put "$settings" "global_defs {
  enable_script_security
  script_user root
  vrrp_garp_master_refresh 30
}
vrrp_script healthy {
  script \"$STATE/bin/check-$1\"
  interval 1
  timeout 3
  fall 2
  init_fail
}
vrrp_instance $1 {
  interface $interface
  state BACKUP
  nopreempt
  virtual_router_id $((${2##*.} % 255 + 1))
  priority 250
  advert_int 1
  authentication {
    auth_type PASS
    auth_pass $3
  }
  virtual_ipaddress {
    $2/32
  }
  track_script {
    healthy
  }
}" 600
  put_unit "$unit" "[Unit]" After=network-online.target Wants=network-online.target StartLimitIntervalSec=0 "[Service]" \
    "ExecStart=$(command -v keepalived) --dont-fork --vrrp -f $settings -p /run/keelyard-$1.pid -r /run/keelyard-$1-vrrp.pid" \
    Restart=always RestartSec=2 "[Install]" WantedBy=multi-user.target
  keep_running "$unit" "$settings"
}

lock addresses
keep_address api "$API_ADDRESS" "$API_PASSWORD" "https://$ADDRESS:6443/readyz"
keep_address ingress "$INGRESS_ADDRESS" "$INGRESS_PASSWORD" http://127.0.0.1:10254/healthz
