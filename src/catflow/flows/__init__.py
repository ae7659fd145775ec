"""jobflow Makers and their result documents."""
