{{- define "tidings.monitoringMetadata" -}}
{{- $metadata := include "tidings.metadata" . | fromYaml -}}
{{- merge $metadata (dict "labels" (first .).Values.monitoring.labels) | toYaml -}}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "tidings.monitoringMetadata" (list . "metrics") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tidings.selector" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [api, scheduler, worker]}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 15s}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- /* Each metric gets this installation's matchers, since one Prometheus may watch several. */}}
{{- $series := include "tidings.series" . }}
{{- $alerts := .Files.Get "alerts.yml" | fromYaml }}
{{- range $alerts.groups }}
{{- range .rules }}
{{- $marked := regexReplaceAll "tidings_\\w+" .expr "${0}{SERIES}" }}
{{- $_ := set . "expr" ($marked | replace "{SERIES}{" "{SERIES," | replace "SERIES" $series) }}
{{- $_ = merge .labels (dict "namespace" $.Release.Namespace "release" $.Release.Name) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tidings.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tidings.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  tidings.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
