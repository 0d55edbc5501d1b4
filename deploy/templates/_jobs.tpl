{{/* A hook, down to its pod's spec. Takes the root, the hook's events, its weight and its name. */}}
{{- define "tidings.job" -}}
{{- $ := first . -}}
{{- $part := list $ (last .) -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tidings.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: {{ index . 1 }}
    helm.sh/hook-weight: {{ index . 2 | quote }}
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ $.Values.jobs.backoffLimit }}
  ttlSecondsAfterFinished: 86400
  {{- /* A migration has no deadline, since an index may take hours. */}}
  {{- if hasPrefix "post-" (index . 1) }}
  activeDeadlineSeconds: {{ $.Values.jobs.deadlineSeconds }}
  {{- end }}
  template:
    metadata:
      {{- include "tidings.podMetadata" $part | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "tidings.pod" $ | nindent 6 }}
{{- end }}

{{- define "tidings.jobContainer" -}}
resources: {{ toJson .Values.jobs.resources }}
{{ include "tidings.container" . }}
{{- end }}

{{- define "tidings.configVolume" -}}
- {{ merge (dict "name" "config") .Values.config.volume | toJson }}
{{- end }}

{{/* Follows a job's volumes, and holds the job back. Only this container gets a token. */}}
{{- define "tidings.afterRollout" }}
  - name: rollout
    projected:
      sources:
        - serviceAccountToken: {path: token}
        - configMap: {name: kube-root-ca.crt}
        - downwardAPI:
            items:
              - {path: namespace, fieldRef: {fieldPath: metadata.namespace}}
serviceAccountName: {{ include "tidings.name" . }}-rollout
initContainers:
  - name: await-rollout
    command:
      - python
      - -c
      - |
        {{- .Files.Get "await_rollout.py" | nindent 8 }}
    args:
      - /var/run/rollout
      - app.kubernetes.io/name=tidings,app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/component in (api,scheduler,worker)
      - {{ include "tidings.image" . | quote }}
    resources: {{ toJson .Values.jobs.resources }}
    {{- include "tidings.bareContainer" . | nindent 4 }}
    volumeMounts:
      - {name: rollout, mountPath: /var/run/rollout, readOnly: true}
{{- end }}
