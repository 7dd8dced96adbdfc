"""Coverage-guided fuzzing of the parsers and the record decoder."""
