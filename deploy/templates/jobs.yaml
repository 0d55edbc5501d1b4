{{- /*
Before a rollback this runs with the older image, which refuses a database that is finished for a
newer one. So such a rollback stops before it has touched a pod.
*/ -}}
{{ include "tidings.job" (list . "pre-install,pre-upgrade,pre-rollback" 1 "migrate") }}
      {{- /* The chart's own account does not exist yet at the first install. */}}
      {{- with .Values.serviceAccount.name }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      containers:
        - name: migrate
          args: [migrate]
          {{- include "tidings.jobContainer" . | nindent 10 }}
{{- if include "tidings.finishes" . }}
---
{{ include "tidings.job" (list . "post-install,post-upgrade" 0 "finish") }}
      {{- include "tidings.afterRollout" . | indent 6 }}
      containers:
        - name: finish
          args: [migrate, --finish]
          {{- include "tidings.jobContainer" . | nindent 10 }}
{{- end }}
{{- if .Values.config.volume }}
---
{{ include "tidings.job" (list . "pre-install,pre-upgrade" 0 "check") }}
        {{- include "tidings.configVolume" . | nindent 8 }}
      containers:
        - name: check
          args: [check, /var/run/config]
          {{- include "tidings.jobContainer" . | nindent 10 }}
            - {name: config, mountPath: /var/run/config, readOnly: true}
---
{{- /* After the finish, since a config may use what the release adds. */}}
{{ include "tidings.job" (list . "post-install,post-upgrade" 1 "apply") }}
        {{- include "tidings.configVolume" . | nindent 8 }}
      {{- include "tidings.afterRollout" . | indent 6 }}
      containers:
        - name: apply
          command:
            - sh
            - -ec
            - |
              export TIDINGS_URL=http://{{ include "tidings.name" . }}-api:{{ .Values.service.port }}
              export no_proxy={{ include "tidings.name" . }}-api
              TIDINGS_API_KEY=`tidings keys create helm --scope admin`
              export TIDINGS_API_KEY
              trap 'tidings keys revoke "$TIDINGS_API_KEY"' EXIT
              tidings apply /var/run/config{{ if .Values.config.force }} --force{{ end }}
          {{- include "tidings.jobContainer" . | nindent 10 }}
            - {name: config, mountPath: /var/run/config, readOnly: true}
{{- end }}
