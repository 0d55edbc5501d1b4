{{- if .Values.autoscaling.enabled }}
{{- $series := include "tidings.series" . }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "tidings.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "tidings.name" . }}-worker
  minReplicaCount: {{ .Values.worker.replicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      {{- with .Values.autoscaling.authentication }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
      metadata:
        serverAddress: {{ quote .Values.autoscaling.prometheusUrl }}
        {{- if .Values.autoscaling.authentication }}
        authModes: {{ quote .Values.autoscaling.authModes }}
        {{- end }}
        threshold: {{ int .Values.autoscaling.backlogPerWorker | quote }}
        {{- /* Without metrics the query gives nothing, and the workers stay as they are. */}}
        ignoreNullValues: "false"
        {{- /* More workers do not help a lane that is held, or whose only late work is a held tenant's. */}}
        query: |-
          sum(
            max by (lane) (tidings_backlog{ {{- $series }},lane=~"(email|sms|push|chat|webhook|inbox|whatsapp)[.].*"})
            and max by (lane) (tidings_oldest_due_seconds{ {{- $series }}}) > 1
            unless max by (lane) (tidings_lane_held{ {{- $series }}}) == 1
          ) or 0 * max(tidings_database_up{ {{- $series }}} == 1)
{{- end }}
