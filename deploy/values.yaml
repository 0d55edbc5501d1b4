# docs/kubernetes.md explains these. The image, publicUrl and the database's Secret are required.

image:
  # Where you pushed the image that the Dockerfile builds. Give each build a tag of its own.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where recipients and providers reach Tidings. The ingress takes its host and path from this.
publicUrl: ""

# Names of Secrets whose keys all become variables: TIDINGS_DATABASE_URL, TIDINGS_SECRET_KEY,
# TIDINGS_AMQP_URL if you use RabbitMQ, and those that your config names.
secrets: []

# More variables, by name. Each is a text, or what `valueFrom` takes:
#   TIDINGS_QUEUE_TYPE: quorum
#   TIDINGS_DATABASE_URL: {secretKeyRef: {name: postgres-app, key: uri}}
env: {}

# The image tag whose upgrade to finish, once no older pod is left, or `always`.
# After a finish, `helm rollback` to an earlier release of Tidings is refused.
finishUpgrade: ""

config:
  # A volume that holds the config folder, such as {configMap: {name: notifications}}.
  # It is checked before each rollout, and applied after it.
  volume: {}
  # Overwrite templates that were edited in the console.
  force: false

# In a cluster that has only IPv6, the host is "::".
listen:
  host: 0.0.0.0
  port: 8000

api:
  replicas: 2
  # More options for `tidings serve`.
  args: []
  # How long a stopping pod goes on serving, while the ingress learns that it has gone.
  drainSeconds: 5
  terminationGracePeriodSeconds: 30
  # How many pods a node's drain may take at once.
  maxUnavailable: 1
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

scheduler:
  replicas: 2
  args: []
  # The longest `timeout` of a source or a callback, plus 15.
  terminationGracePeriodSeconds: 75
  maxUnavailable: 1
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

worker:
  # With autoscaling, the fewest.
  replicas: 2
  args: []
  # At least the longest `timeout` of a provider, plus 15.
  terminationGracePeriodSeconds: 60
  maxUnavailable: 1
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}

# Scales the workers. Needs KEDA, and a Prometheus that scrapes the pods.
autoscaling:
  enabled: false
  prometheusUrl: ""
  # A TriggerAuthentication and its `authModes`, if Prometheus asks for credentials.
  authentication: ""
  authModes: bearer
  maxReplicas: 8
  # Due deliveries for each worker.
  backlogPerWorker: 1000

jobs:
  backoffLimit: 2
  # How long the jobs after a rollout may take, with their wait for it.
  deadlineSeconds: 1800
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  # The Secret with the certificate for publicUrl's host. Leave it out if TLS ends elsewhere.
  tlsSecret: ""
  # Beyond the public ones: /console for operators, /v1 for applications outside the cluster.
  extraPaths: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # Those by which your Prometheus selects the two.
  labels: {}
  # What picks this installation's series, such as job="tidings", if no podMonitor scrapes them.
  selector: ""
  # A ConfigMap for Grafana's sidecar.
  dashboard: false

# The one that the roles run as. Annotate it to give them a cloud role.
serviceAccount:
  # Name one of your own, and the chart makes none.
  name: ""
  annotations: {}

# The rest holds for every pod, the jobs' too.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
volumes: []
volumeMounts: []
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
