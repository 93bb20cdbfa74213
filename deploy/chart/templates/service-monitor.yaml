{{- if .Values.serviceMonitor.enabled }}
# Generated from src/setup by `npm run deploy`.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: steward
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/name: steward
    app.kubernetes.io/version: 0.1.0
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ toJson $key }}: {{ toJson $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: steward
  endpoints:
    - port: metrics
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ toJson . }}
      {{- end }}
      honorLabels: true
{{- end }}
