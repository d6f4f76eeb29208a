# An nftables table of Keelyard's own, loaded at each boot. Debian's nftables.service would flush everyone else's.

load_rules() { # CHAINS
  need_program nft nftables
  log_phase "loading its packet filter"
  put "$STATE/rules.nft" "table inet keelyard
delete table inet keelyard
table inet keelyard {
$1
}"
  put_unit keelyard-rules.service "[Unit]" Before=network-pre.target Wants=network-pre.target "[Service]" Type=oneshot \
    RemainAfterExit=yes "ExecStart=$(command -v nft) -f $STATE/rules.nft" "[Install]" WantedBy=multi-user.target
  keep_running keelyard-rules.service "$STATE/rules.nft"
}
