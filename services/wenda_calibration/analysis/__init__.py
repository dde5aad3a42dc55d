"""Item analysis of one score matrix. The entry point is `pipeline.analyze_scores`."""
