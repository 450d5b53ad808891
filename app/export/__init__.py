"""``deciban export``: the views as files or as printed tables."""
