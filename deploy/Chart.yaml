# This folder is the chart, so that it reads alerts.yml and dashboard.json where they are.
apiVersion: v2
name: tidings
description: A self-hosted notification pipeline on PostgreSQL and RabbitMQ
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
