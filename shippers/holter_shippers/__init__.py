"""Find log files, tail them, remember positions and send the bytes."""
