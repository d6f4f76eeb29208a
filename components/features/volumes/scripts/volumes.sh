# Starts the program `volumes` with its settings. They stay in its environment, and off every command line.

export NODE API_SERVER IMAGE EVERY KEEP AWAITED_RESTORE VOLUMES_KEYS VOLUMES_SUFFIX VOLUMES_REMOTE
export AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
export KUBECONFIG=/etc/kubernetes/admin.conf KUBECACHEDIR=/var/lib/keelyard/kubectl-cache PYTHONPATH=/var/lib/keelyard/bin
export RCLONE_CONFIG=/dev/null RCLONE_S3_PROVIDER=Other RCLONE_S3_ENV_AUTH=true RCLONE_S3_NO_CHECK_BUCKET=true
export RCLONE_S3_ENDPOINT=$S3_ENDPOINT RCLONE_S3_REGION=$S3_REGION RCLONE_CA_CERT=$S3_CA_FILE
[ -n "$S3_CA_FILE" ] || unset RCLONE_CA_CERT
cd /
exec python3 -B -m volume_agent "$@"
