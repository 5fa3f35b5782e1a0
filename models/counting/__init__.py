"""Models that count and locate objects: AIR and SQAIR."""
