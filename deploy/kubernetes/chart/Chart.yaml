apiVersion: v2
name: sluice
description: A reverse proxy and ingress controller
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [ingress, proxy]
