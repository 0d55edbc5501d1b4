{{- if .Values.ingress.enabled }}
{{- /* What is reached without an API key. A test compares this with the application's routes. */}}
{{- $public := list "/l" "/opened" "/preferences" "/respond" "/static" "/unsubscribe" "/v1/me" "/v1/uploads" "/v1/webhooks" }}
{{- $url := urlParse .Values.publicUrl }}
{{- $host := regexReplaceAll ":[0-9]+$" $url.host "" | lower }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "tidings.metadata" (list . "public") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range concat $public .Values.ingress.extraPaths | uniq }}
          - path: {{ print (regexReplaceAll "/+$" $url.path "") . | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "tidings.name" $ }}-api
                port: {name: http}
          {{- end }}
{{- end }}
