"""The benchmark behind docs/performance.md. It reads /proc, so it runs on Linux only."""
