"""Events to state. Trackers know heartbeats, exits and waits, never a log's wording."""
