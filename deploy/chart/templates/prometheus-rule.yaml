{{- if .Values.prometheusRule.enabled }}
# Generated from src/setup by `npm run deploy`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: steward
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: steward
    app.kubernetes.io/version: 0.1.0
    {{- range $key, $value := .Values.prometheusRule.labels }}
    {{ toJson $key }}: {{ toJson $value }}
    {{- end }}
spec: {{ .Files.Get "alerts.yaml" | fromYaml | toJson }}
{{- end }}
