"""Setting up a cluster, and trying it out."""
