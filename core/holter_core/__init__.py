"""What the stages exchange: records, snapshots and settings."""
