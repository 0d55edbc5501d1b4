{{- /* What values.schema.json cannot say in plain words. */ -}}
{{- $v := .Values }}
{{- if not (and $v.image.repository $v.image.tag) }}
{{- fail "image.repository and image.tag: build the Dockerfile, push the image, and name it here." }}
{{- end }}
{{- if not (regexMatch "^https?://[^/?#@ ]+(/[^?# ]*)?$" $v.publicUrl) }}
{{- fail "publicUrl: write where recipients and providers reach Tidings, such as https://notify.example.com." }}
{{- end }}
{{- if regexMatch "^[0-9]" .Release.Name }}
{{- fail "Begin the release's name with a letter, as a service's name must." }}
{{- end }}
{{- if hasKey $v.env "TIDINGS_PUBLIC_URL" }}
{{- fail "env.TIDINGS_PUBLIC_URL: set publicUrl instead." }}
{{- end }}
{{- range $name := list "TIDINGS_DATABASE_URL" "TIDINGS_AMQP_URL" "TIDINGS_SECRET_KEY" "TIDINGS_INGEST_URL" "TIDINGS_OIDC_CLIENT_SECRET" "TIDINGS_API_KEY" "AWS_SECRET_ACCESS_KEY" "AWS_SESSION_TOKEN" }}
{{- if and (hasKey $v.env $name) (kindIs "string" (get $v.env $name)) }}
{{- fail (printf "env.%s: this is a secret, so write {secretKeyRef: {name: SECRET, key: KEY}}." $name) }}
{{- end }}
{{- end }}
{{- range list "TIDINGS_DATABASE_URL" "TIDINGS_SECRET_KEY" }}
{{- if not (or $v.secrets (hasKey $v.env .) (hasKey $v.env (print . "_FILE"))) }}
{{- fail (printf "secrets: name a Secret that holds %s, or refer to one in env." .) }}
{{- end }}
{{- end }}
{{- /* Such as a proxy's or a mailbox's. Kubernetes fills in a password that is written $(NAME). */}}
{{- range $name, $value := $v.env }}
{{- if regexMatch "://[^/:]*:[^/]+@" (regexReplaceAll "\\$\\(\\w+\\)@" (toString $value) "@") }}
{{- fail (printf "env.%s: this URL holds a password, so write {secretKeyRef: {name: SECRET, key: KEY}}." $name) }}
{{- end }}
{{- end }}
{{- if ge (int $v.api.drainSeconds) (sub (int $v.api.terminationGracePeriodSeconds) 10) }}
{{- fail "api.terminationGracePeriodSeconds: allow over 10 more than api.drainSeconds, for requests to finish." }}
{{- end }}
{{- if and $v.config.volume (not $v.api.replicas) }}
{{- fail "config.volume: applying a config needs api.replicas of 1 or more." }}
{{- end }}
{{- if $v.autoscaling.enabled }}
{{- if not (regexMatch "^https?://" $v.autoscaling.prometheusUrl) }}
{{- fail "autoscaling.prometheusUrl: write where KEDA reaches Prometheus, such as http://prometheus-operated.monitoring:9090." }}
{{- end }}
{{- if or (not $v.worker.replicas) (gt (int $v.worker.replicas) (int $v.autoscaling.maxReplicas)) }}
{{- fail "worker.replicas: with autoscaling this is the fewest, so use from 1 to autoscaling.maxReplicas." }}
{{- end }}
{{- end }}
{{- if and (or $v.autoscaling.enabled $v.monitoring.alerts) (not (or $v.monitoring.podMonitor $v.monitoring.selector)) }}
{{- fail "monitoring.podMonitor: alerts and autoscaling need metrics. Turn it on, or set monitoring.selector if you scrape the pods another way." }}
{{- end }}
