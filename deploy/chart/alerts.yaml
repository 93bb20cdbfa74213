# Generated from src/setup by `npm run deploy`.
groups:
  - name: steward
    rules:
      - alert: StewardDown
        expr: absent(up{job="steward"} == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No Steward pod answers, so operators run but are not upgraded or repaired.
