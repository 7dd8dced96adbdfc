"""Writes the alert rules, their routing and the dashboards from one definition. Run it with `make deploy`."""
