"""Looking inside models, and finding where two runs of one part."""
