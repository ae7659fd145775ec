"""The System record, periodic geometry, tags, anomalies and adsorbate placement."""
