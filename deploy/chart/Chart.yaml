# Generated from src/setup by `npm run deploy`.
apiVersion: v2
name: steward
description: Installs, upgrades, scopes and removes Kubernetes operators
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
