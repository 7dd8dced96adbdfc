apiVersion: v2
name: holter
description: Holter's processor and exporter, with their alerts and dashboards. Kafka and the shippers are separate.
type: application
version: 0.1.0
appVersion: 0.1.0
