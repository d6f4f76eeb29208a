"""What is wrong with a live cluster, and what mends it. For `verify`, the preview and `keelyard`. No Pulumi."""
