{{- if or (include "tidings.finishes" .) .Values.config.volume }}
{{- $name := print (include "tidings.name" .) "-rollout" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidings.metadata" (list . "rollout") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tidings.metadata" (list . "rollout") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tidings.metadata" (list . "rollout") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
