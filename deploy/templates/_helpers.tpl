{{/* Short enough for the longest suffix, and for the label that a job gives its pods. */}}
{{- define "tidings.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- ternary $name (print $name "-tidings") (contains "tidings" $name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "tidings.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag }}
{{- end }}

{{- define "tidings.selector" -}}
app.kubernetes.io/name: tidings
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tidings.labels" -}}
{{ include "tidings.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root and a component, as do the next two. */}}
{{- define "tidings.metadata" -}}
{{- $ := first . -}}
name: {{ include "tidings.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "tidings.labels" $ | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tidings.podSelector" -}}
{{ include "tidings.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tidings.podMetadata" -}}
{{- $ := first . -}}
labels:
  {{- merge (include "tidings.podSelector" . | fromYaml) $.Values.podLabels | toYaml | nindent 2 }}
annotations:
  {{- merge (dict "tidings/image" (include "tidings.image" $)) $.Values.podAnnotations | toYaml | nindent 2 }}
{{- end }}

{{/* What every pod has. It ends in the list of volumes, so that more may follow. */}}
{{- define "tidings.pod" -}}
automountServiceAccountToken: false
{{- /* Or a service named tidings-something would set TIDINGS_ variables. */}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {sizeLimit: 1Gi}
  {{- range .Values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "tidings.bareContainer" -}}
image: {{ include "tidings.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A container that runs Tidings. It ends in the list of mounts, so that more may follow. */}}
{{- define "tidings.container" -}}
{{ include "tidings.bareContainer" . }}
{{- with .Values.secrets }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
env:
  - name: TIDINGS_PUBLIC_URL
    value: {{ quote .Values.publicUrl }}
  {{- range $name, $value := .Values.env }}
  - name: {{ quote $name }}
    {{ kindIs "map" $value | ternary "valueFrom" "value" }}: {{ toJson $value }}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "tidings.finishes" -}}
{{- if has (toString .Values.finishUpgrade) (list "always" (toString .Values.image.tag)) }}true{{ end -}}
{{- end }}

{{/* The label matchers of this installation's series. The Prometheus Operator names the job. */}}
{{- define "tidings.series" -}}
{{- .Values.monitoring.selector | default (printf "job=\"%s/%s-metrics\"" .Release.Namespace (include "tidings.name" .)) -}}
{{- end }}
