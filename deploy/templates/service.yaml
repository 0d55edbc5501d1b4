apiVersion: v1
kind: Service
metadata:
  {{- include "tidings.metadata" (list . "api") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
  selector:
    {{- include "tidings.podSelector" (list . "api") | nindent 4 }}
