{{- $account := .Values.serviceAccount.name | default (print (include "tidings.name" .) "-roles") }}
{{- if not .Values.serviceAccount.name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidings.metadata" (list . "roles") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- end }}
{{- range $role := list "api" "scheduler" "worker" }}
{{- $own := get $.Values $role }}
{{- $part := list $ $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tidings.metadata" $part | nindent 2 }}
spec:
  {{- if not (and (eq $role "worker") $.Values.autoscaling.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "tidings.podSelector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "tidings.podMetadata" $part | nindent 6 }}
    spec:
      serviceAccountName: {{ quote $account }}
      terminationGracePeriodSeconds: {{ $own.terminationGracePeriodSeconds }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tidings.podSelector" $part | nindent 14 }}
        {{- end }}
      {{- include "tidings.pod" $ | nindent 6 }}
      containers:
        - name: {{ $role }}
          args: {{ concat (list "serve" "--role" $role "--host" $.Values.listen.host "--port" (toString $.Values.listen.port)) $own.args | toJson }}
          ports:
            - {name: http, containerPort: {{ $.Values.listen.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          {{- /* Not /readyz: restarting every pod would not bring a database back. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          {{- with $own.drainSeconds }}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote . }}]}
          {{- end }}
          resources: {{ toJson $own.resources }}
          {{- include "tidings.container" $ | nindent 10 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tidings.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  {{- /* No pod is ready while the database is away, and that must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tidings.podSelector" $part | nindent 6 }}
{{- end }}
