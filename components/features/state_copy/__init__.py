"""For a lost state: each run leaves a copy of the cluster's part in the bucket, and `keelyard recover` imports it."""
